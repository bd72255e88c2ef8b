# Delivers to a GitHub Actions secret. Keep the github-secrets script beside this file.
providers:
  - type: openai
    admin: {env: OPENAI_ADMIN_KEY}
stores:
  - type: command
    write: [./github-secrets, --repo, example/agent]
    # GitHub never shows a secret again, so the store says what it holds.
    variables: [OPENAI_API_KEY]
    # A fine-grained token with write access to that repository's secrets.
    pass_env: [GH_TOKEN]
    # Each workflow run reads the secret afresh.
    reload: none
