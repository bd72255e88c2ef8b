# Several hosts share one state and one audit trail, and deliver to secret managers.
state: {postgres: {env: CREDTURN_STATE_URL}}
state_key: {env: CREDTURN_STATE_KEY}
syslog: true

providers:
  - {type: postgres, admin: {env: ORDERS_ADMIN_URL}}
  - {type: postgres, admin: {env: BILLING_ADMIN_URL}}
  - {type: aws, region: eu-west-1}
  - {type: openai, admin: {env: OPENAI_ADMIN_KEY}}

stores:
  - {type: aws-secrets-manager, secret: prod/agent, region: eu-west-1}
  - {type: aws-ssm, path: /prod/agent/, region: eu-west-1}
  - type: vault-kv
    address: "https://vault.internal:8200"
    mount: secret
    path: agent
    token: {env: VAULT_TOKEN}

# These stores have no reload hook, so the applications get a day to read the new values.
rules:
  - {grace: 1d}

notify:
  - {url: {env: SLACK_WEBHOOK_URL}}
