# One application on one host, restarted by systemd. For /etc/credturn/credturn.yaml.
state: /var/lib/credturn

providers:
  - type: postgres
    admin: {env: POSTGRES_ADMIN_URL}
  - type: aws # signs in through the standard credential chain
  - type: openai
    admin: {env: OPENAI_ADMIN_KEY}

stores:
  - type: dotenv
    path: /srv/agent/.env
    reload: [systemctl, restart, agent]
    check: [curl, -fsS, --retry, "10", --retry-connrefused, "http://127.0.0.1:8000/health"]
