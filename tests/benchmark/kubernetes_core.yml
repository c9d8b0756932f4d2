---
# The benchmark's release as plain kubernetes.core tasks. It polls as fast as that collection allows, and has no
# preflight, record, fencing or confirmation of routes.
- name: Release with kubernetes.core
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubernetes.core.k8s:
      namespace: "{{ shop_namespace }}"
  vars:
    template:
      spec:
        containers:
          - name: web
            image: "{{ shop_image }}"
    labels:
      app: web-canary
    stages:
      - {pods: 1, weight: 10}
      - {pods: 5, weight: 50}
      - {pods: 10, weight: 100}
  tasks:
    - name: Read the Deployment
      kubernetes.core.k8s_info:
        api_version: apps/v1
        kind: Deployment
        name: web
      register: original

    - name: Create the canary Service
      kubernetes.core.k8s:
        kind: Service
        name: web-canary
        definition:
          spec:
            selector: "{{ labels }}"
            ports: [{name: http, port: 80, targetPort: 8080}]

    - name: Take the steps
      ansible.builtin.include_tasks: tasks/step.yml
      loop: "{{ stages }}"

    - name: Roll the Deployment
      kubernetes.core.k8s:
        api_version: apps/v1
        kind: Deployment
        name: web
        definition:
          spec:
            template: "{{ template }}"
        wait: true
        wait_sleep: 1

    - name: Restore the route
      kubernetes.core.k8s_json_patch:
        api_version: gateway.networking.k8s.io/v1
        kind: HTTPRoute
        namespace: "{{ shop_namespace }}"
        name: web
        patch:
          - op: replace
            path: /spec/rules/0/backendRefs
            value: [{group: "", kind: Service, name: web, port: 80, weight: 1}]

    - name: Delete the canary
      kubernetes.core.k8s:
        state: absent
        definition:
          - {apiVersion: v1, kind: Service, metadata: {name: web-canary}}
          - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web-canary}}
