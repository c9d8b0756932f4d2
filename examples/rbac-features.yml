---
# What further features need, on top of rbac.yml. Keep only the blocks that you use.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: rollout-features
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: rollout-features
    subjects:
      - kind: ServiceAccount
        name: rollout

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: rollout-features
    rules:
      # An autoscaler.
      - apiGroups: [autoscaling]
        resources: [horizontalpodautoscalers]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [keda.sh]
        resources: [scaledobjects]
        verbs: [get, list, watch, create, patch, delete]

      # StatefulSets, DaemonSets and OpenKruise's kinds.
      - apiGroups: [apps]
        resources: [statefulsets, daemonsets, controllerrevisions]
        verbs: [get, list, watch, patch]
      - apiGroups: [apps.kruise.io]
        resources: [clonesets, statefulsets, daemonsets]
        verbs: [get, list, watch, patch]
      - apiGroups: [""]
        resources: [pods]
        verbs: [patch, delete]
      - apiGroups: [""]
        resources: [pods/eviction]
        verbs: [create]
      - apiGroups: [policy]
        resources: [poddisruptionbudgets]
        verbs: [get, list, watch]
      - apiGroups: [""]
        resources: [events]
        verbs: [list, watch]

      # Configuration that comes with a manifest, and the primary strategy's copies of it.
      - apiGroups: [""]
        resources: [configmaps, secrets]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [batch]
        resources: [cronjobs]
        verbs: [list]

      # Checks: a Job, and a provider or a probe that is reached through the API server.
      - apiGroups: [batch]
        resources: [jobs]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [""]
        resources: [services/proxy]
        verbs: [get, create]

      # A provider of the type external_metrics.
      - apiGroups: [external.metrics.k8s.io]
        resources: ["*"]
        verbs: [list]

      # Providers from a Secret. Add resourceNames to allow only those Secrets.
      - apiGroups: [""]
        resources: [secrets]
        verbs: [get]

      # What explains a failed pod: its Events, and with rollout_logs its log. A `logs` check reads that too.
      - apiGroups: [""]
        resources: [events]
        verbs: [list]
      - apiGroups: [""]
        resources: [pods/log]
        verbs: [get]

      # Twins of other projects' policies. Where none applies to the workload, `list` is enough.
      - apiGroups: [cilium.io]
        resources: [ciliumnetworkpolicies]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [security.istio.io]
        resources: [authorizationpolicies, peerauthentications, requestauthentications]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [networking.istio.io, extensions.istio.io, telemetry.istio.io]
        resources: [sidecars, envoyfilters, wasmplugins, telemetries]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [policy.linkerd.io]
        resources: [servers, serverauthorizations, authorizationpolicies, httplocalratelimitpolicies, httproutes]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [gateway.networking.x-k8s.io]
        resources: [xbackendtrafficpolicies]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [networking.gke.io]
        resources: [gcpbackendpolicies, healthcheckpolicies]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [gateway.k8s.aws, vpcresources.k8s.aws]
        resources: [targetgroupconfigurations, securitygrouppolicies]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [monitoring.coreos.com]
        resources: [podmonitors]
        verbs: [get, list, watch, create, patch, delete]
      # Only for routes whose parent is a Linkerd Server.
      - apiGroups: [gateway.networking.k8s.io]
        resources: [httproutes, grpcroutes]
        verbs: [get, list, watch, create, patch, delete]

      # rollout_resource, for the templates that are not in its file. Argo's cluster-wide ones need a ClusterRole.
      - apiGroups: [argoproj.io, flagger.app]
        resources: [analysistemplates, metrictemplates, alertproviders]
        verbs: [get]

      # The playbook adopt, with the blocks for your router, and those above for autoscalers, configuration and the
      # kind of workload. It searches the other kinds that it may list.
      - apiGroups: [argoproj.io, rollouts.kruise.io, flagger.app]
        resources: [rollouts, analysisruns, experiments, batchreleases, canaries]
        verbs: [get, list, watch, patch, delete]
      - apiGroups: [apps]
        resources: [replicasets]
        verbs: [delete]
      - apiGroups: [autoscaling.k8s.io]
        resources: [verticalpodautoscalers]
        verbs: [get, list, patch, delete]

      # Gateway API's GRPCRoute.
      - apiGroups: [gateway.networking.k8s.io]
        resources: [grpcroutes]
        verbs: [get, list, watch, patch]

      # ingress-nginx and the AWS load balancer.
      - apiGroups: [networking.k8s.io]
        resources: [ingresses]
        verbs: [get, list, watch, create, patch, delete]

      # Istio.
      - apiGroups: [networking.istio.io]
        resources: [virtualservices]
        verbs: [get, list, watch, patch]
      - apiGroups: [networking.istio.io]
        resources: [destinationrules]
        verbs: [get, list, watch, create, patch, delete]

      # Traefik.
      - apiGroups: [traefik.io]
        resources: [ingressroutes]
        verbs: [get, list, watch, patch]
      - apiGroups: [traefik.io]
        resources: [traefikservices]
        verbs: [get, list, watch, create, patch, delete]

      # A plain Ingress that Traefik serves. It is only read.
      - apiGroups: [networking.k8s.io]
        resources: [ingresses]
        verbs: [get, list, watch]
      - apiGroups: [traefik.io]
        resources: [ingressroutes, traefikservices]
        verbs: [get, list, watch, create, patch, delete]

      # TCP and TLS routes.
      - apiGroups: [gateway.networking.k8s.io]
        resources: [tcproutes, tlsroutes]
        verbs: [get, list, watch, patch]
      - apiGroups: [traefik.io]
        resources: [ingressroutetcps]
        verbs: [get, list, watch, patch]

      # OpenShift.
      - apiGroups: [route.openshift.io]
        resources: [routes]
        verbs: [get, list, watch, patch]

      # Contour.
      - apiGroups: [projectcontour.io]
        resources: [httpproxies]
        verbs: [get, list, watch, patch]

      # APISIX. Where your Service has no ApisixUpstream, `list` on those is enough.
      - apiGroups: [apisix.apache.org]
        resources: [apisixroutes]
        verbs: [get, list, watch, patch]
      - apiGroups: [apisix.apache.org]
        resources: [apisixupstreams]
        verbs: [get, list, watch, create, patch, delete]

      # F5 NGINX.
      - apiGroups: [k8s.nginx.org]
        resources: [virtualservers, virtualserverroutes]
        verbs: [get, list, watch, patch]

      # SMI.
      - apiGroups: [split.smi-spec.io]
        resources: [trafficsplits]
        verbs: [get, list, watch, patch]
      - apiGroups: [specs.smi-spec.io]
        resources: [httproutegroups]
        verbs: [get, list, watch, create, patch, delete]

      # Emissary.
      - apiGroups: [getambassador.io]
        resources: [mappings]
        verbs: [get, list, watch, create, patch, delete]

      # App Mesh.
      - apiGroups: [appmesh.k8s.aws]
        resources: [virtualnodes, virtualrouters, virtualservices]
        verbs: [get, list, watch, create, patch, delete]
