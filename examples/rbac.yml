---
# What an account needs to release a Deployment behind an HTTPRoute. rbac-features.yml has the rest.
# kubectl apply --namespace shop --filename examples/rbac.yml
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: rollout

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: rollout
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: rollout
    subjects:
      - kind: ServiceAccount
        name: rollout

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: rollout
    rules:
      # The record and the policy, and Events. Those of a failed pod are listed to explain it.
      - apiGroups: [""]
        resources: [configmaps]
        verbs: [get, list, watch, create, patch]
      - apiGroups: [""]
        resources: [events]
        verbs: [create, list]

      # A Deployment and its copy.
      - apiGroups: [apps]
        resources: [deployments]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [apps]
        resources: [replicasets]
        verbs: [get, list, watch, patch]
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, list, watch]

      # Canary Services, and an HTTPRoute.
      - apiGroups: [""]
        resources: [services]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [discovery.k8s.io]
        resources: [endpointslices]
        verbs: [get, list, watch]
      - apiGroups: [gateway.networking.k8s.io]
        resources: [httproutes]
        verbs: [get, list, watch, patch]

      # Twins of the policies that apply to the workload. Where none does, `list` is enough.
      - apiGroups: [networking.k8s.io]
        resources: [networkpolicies]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [policy]
        resources: [poddisruptionbudgets]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [gateway.networking.k8s.io]
        resources: [backendtlspolicies]
        verbs: [get, list, watch, create, patch, delete]

      # What the preflight reads. A kind that the cluster does not serve can be left out.
      - apiGroups: [""]
        resources: [resourcequotas, limitranges]
        verbs: [list]
      - apiGroups: [""]
        resources: [persistentvolumeclaims, serviceaccounts]
        verbs: [get]
      - apiGroups: [""]
        resources: [pods]
        verbs: [create]  # only ever as a dry run, and optional
      - apiGroups: [autoscaling]
        resources: [horizontalpodautoscalers]
        verbs: [list]
      - apiGroups: [keda.sh]
        resources: [scaledobjects]
        verbs: [list]
      - apiGroups: [argoproj.io, rollouts.kruise.io]
        resources: [rollouts]
        verbs: [list]
      - apiGroups: [flagger.app]
        resources: [canaries]
        verbs: [list]

      # Other routes that may lead to the workload. Leave these out if you name yours in rollout_routes.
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
