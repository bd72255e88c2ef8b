# Delivers to a file that SOPS encrypts. Keep the sops-store script beside this file.
providers:
  - type: openai
    admin: {env: OPENAI_ADMIN_KEY}
stores:
  - type: command
    read: [./sops-store, read, /srv/agent/secrets.enc.yaml]
    write: [./sops-store, write, /srv/agent/secrets.enc.yaml]
    # Commands get no variable that looks secret unless it is named here.
    pass_env: [SOPS_AGE_KEY, SOPS_AGE_KEY_FILE]
    reload: [systemctl, restart, agent]
