---
- name: Bring up the new pods
  kubernetes.core.k8s:
    api_version: apps/v1
    kind: Deployment
    name: web-canary
    definition:
      spec:
        replicas: "{{ item.pods }}"
        selector:
          matchLabels: "{{ labels }}"
        template:
          metadata:
            labels: "{{ labels }}"
          spec:
            containers:
              - "{{ original.resources[0].spec.template.spec.containers[0] | combine({'image': shop_image}) }}"
    wait: true
    wait_sleep: 1

- name: Send them traffic
  kubernetes.core.k8s_json_patch:
    api_version: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    namespace: "{{ shop_namespace }}"
    name: web
    patch:
      - op: replace
        path: /spec/rules/0/backendRefs
        value:
          - {group: "", kind: Service, name: web, port: 80, weight: "{{ 100 - item.weight }}"}
          - {group: "", kind: Service, name: web-canary, port: 80, weight: "{{ item.weight }}"}
