# Rotates the credentials in the Secret `agent` every day, and rolls the Deployment `agent`.
# Apply it in their namespace, here `prod`. The administrators' secrets come from:
#   kubectl -n prod create secret generic credturn --from-env-file=admin.env
# with CREDTURN_STATE_URL, CREDTURN_STATE_KEY, POSTGRES_ADMIN_URL and OPENAI_ADMIN_KEY in it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: credturn
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: credturn
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [agent]
    verbs: [get, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [agent]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: credturn
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: credturn
subjects:
  - kind: ServiceAccount
    name: credturn
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: credturn
data:
  credturn.yaml: |
    state: {postgres: {env: CREDTURN_STATE_URL}}
    state_key: {env: CREDTURN_STATE_KEY}
    providers:
      - {type: postgres, admin: {env: POSTGRES_ADMIN_URL}}
      - {type: openai, admin: {env: OPENAI_ADMIN_KEY}}
    stores:
      - {type: kubernetes, namespace: prod, secret: agent, restart: [deployment/agent]}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: credturn
spec:
  schedule: "0 10 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      # A second try finishes what an evicted pod left.
      backoffLimit: 1
      activeDeadlineSeconds: 7200
      template:
        spec:
          serviceAccountName: credturn
          restartPolicy: Never
          terminationGracePeriodSeconds: 300
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: credturn
              image: registry.example/credturn:0.1.0 # your build of configs/Containerfile
              args: [rotate, --due, --yes]
              envFrom:
                - secretRef: {name: credturn}
              volumeMounts:
                - {name: config, mountPath: /etc/credturn, readOnly: true}
              resources:
                requests: {cpu: 100m, memory: 64Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - name: config
              configMap: {name: credturn}
