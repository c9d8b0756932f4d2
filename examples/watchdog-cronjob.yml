---
# An always-on watchdog for every namespace. It was checked only by a server-side dry run.
#
# 1. Build an image with ansible-core, this collection's requirements.txt, and the collection installed under
#    /usr/share/ansible/collections. Put its name below.
# 2. The ClusterRole is for Deployments behind HTTPRoutes. Add the blocks of rbac-features.yml that your releases use,
#    and the names of your providers' Secrets. To roll a failed soak back, it also needs the rules of rbac.yml.
#    Read "Who is trusted" in docs/policy.md first.
# 3. kubectl create namespace rollout-watchdog && kubectl apply --filename examples/watchdog-cronjob.yml
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: rollout-watchdog
      namespace: rollout-watchdog
    spec:
      schedule: "*/5 * * * *"
      concurrencyPolicy: Forbid
      jobTemplate:
        spec:
          backoffLimit: 0
          activeDeadlineSeconds: 1800
          template:
            spec:
              serviceAccountName: rollout-watchdog
              restartPolicy: Never
              securityContext:
                runAsNonRoot: true
                runAsUser: 65534
                seccompProfile: {type: RuntimeDefault}
              containers:
                - name: watchdog
                  image: registry.example.com/progressive-delivery:0.2.0
                  command: [ansible-playbook, progressive.delivery.watchdog]
                  args: [-e, "rollout_namespace=*", -e, rollout_watch_for=4m]
                  env:
                    - {name: HOME, value: /tmp}
                    - {name: ANSIBLE_REMOTE_TMP, value: /tmp/ansible}
                    - {name: ANSIBLE_STDOUT_CALLBACK, value: progressive.delivery.timeline}
                  resources:
                    requests: {cpu: 100m, memory: 256Mi}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities: {drop: [ALL]}

  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: rollout-watchdog
      namespace: rollout-watchdog

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: rollout-watchdog
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: rollout-watchdog
    subjects:
      - kind: ServiceAccount
        name: rollout-watchdog
        namespace: rollout-watchdog

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: rollout-watchdog
    rules:
      # The records, and Events.
      - apiGroups: [""]
        resources: [configmaps]
        verbs: [get, list, watch, create, patch]
      - apiGroups: [""]
        resources: [events]
        verbs: [create, list]

      # Checks and notifications.
      - apiGroups: [""]
        resources: [secrets]
        resourceNames: [prometheus, slack]
        verbs: [get]
      - apiGroups: [""]
        resources: [services/proxy]
        verbs: [get]

      # Judging a release, and aborting it.
      - apiGroups: [apps]
        resources: [deployments]
        verbs: [get, list, watch, patch, delete]
      - apiGroups: [apps]
        resources: [replicasets]
        verbs: [get, list, watch, patch]
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, list, watch]
      - apiGroups: [""]
        resources: [services]
        verbs: [get, list, watch, patch, delete]
      - apiGroups: [discovery.k8s.io]
        resources: [endpointslices]
        verbs: [get, list, watch]
      - apiGroups: [gateway.networking.k8s.io]
        resources: [httproutes]
        verbs: [get, list, watch, patch]
      - apiGroups: [autoscaling]
        resources: [horizontalpodautoscalers]
        verbs: [list]
      - apiGroups: [keda.sh]
        resources: [scaledobjects]
        verbs: [list]

      # Removing the canary's twins.
      - apiGroups: [networking.k8s.io]
        resources: [networkpolicies]
        verbs: [get, list, watch, patch, delete]
      - apiGroups: [policy]
        resources: [poddisruptionbudgets]
        verbs: [get, list, watch, patch, delete]
      - apiGroups: [gateway.networking.k8s.io]
        resources: [backendtlspolicies]
        verbs: [get, list, watch, patch, delete]

      # Other routes that may have come to lead to a workload.
      - apiGroups: [gateway.networking.k8s.io]
        resources: [grpcroutes, tcproutes, tlsroutes, udproutes]
        verbs: [list]
      - apiGroups: [networking.k8s.io]
        resources: [ingresses]
        verbs: [list]
      - apiGroups: [networking.istio.io]
        resources: [virtualservices]
        verbs: [list]
      - apiGroups: [traefik.io]
        resources: [ingressroutes, traefikservices, ingressroutetcps, ingressrouteudps]
        verbs: [list]
      - apiGroups: [split.smi-spec.io]
        resources: [trafficsplits]
        verbs: [list]
      - apiGroups: [getambassador.io]
        resources: [mappings, tcpmappings]
        verbs: [list]
      - apiGroups: [appmesh.k8s.aws]
        resources: [virtualrouters, virtualservices]
        verbs: [list]
      - apiGroups: [traefik.containo.us]
        resources: [ingressroutes]
        verbs: [list]
      - apiGroups: [policy.linkerd.io]
        resources: [httproutes]
        verbs: [list]
      - apiGroups: [projectcontour.io]
        resources: [httpproxies]
        verbs: [list]
      - apiGroups: [route.openshift.io]
        resources: [routes]
        verbs: [list]
      - apiGroups: [apisix.apache.org]
        resources: [apisixroutes]
        verbs: [list]
      - apiGroups: [k8s.nginx.org]
        resources: [virtualservers, virtualserverroutes]
        verbs: [list]
