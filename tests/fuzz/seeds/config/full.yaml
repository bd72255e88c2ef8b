plugins: [a.so]
state: {postgres: {env: STATE}}
state_key: {command: [./key, ""], pass_env: [HOME]}
syslog: true
providers:
  - {type: postgres, admin: {file: url}, aliases: ["a:1"], timeout: 5s}
  - {type: openai, base_url: "http://127.0.0.1:1/v1/"}
stores:
  - &store {type: dotenv, path: ~/.env, reload: none}
  - {<<: *store, check: [sh, -c, "true"]}
rules:
  - {variable: "D[A-Z]*", privileges: {grants: {t: [select]}}, max_age: 30d}
  - {provider: "open*", privileges: {spend_limit: 5}, strategy: auto}
protect: ["a*"]
notify: [{url: {env: HOOK}}]
