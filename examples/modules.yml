---
# ansible-playbook examples/modules.yml -e shop_namespace=shop -e shop_image=shop:v2
- name: Release by hand, with no role
  hosts: localhost
  connection: local
  gather_facts: false
  module_defaults:
    group/progressive.delivery.k8s:
      namespace: "{{ shop_namespace }}"
      name: web
      id: "{{ opened.id | default('') }}"  # so that no later task can act on someone else's release
  tasks:
    - name: Open the release, and start a fifth of the pods at the new version
      progressive.delivery.batch_partition:
        image: "{{ shop_image }}"
        pods: 20%
        wait: false
      register: opened

    - name: Go forward, or back after a failure
      when: opened.phase != 'unchanged'
      block:
        - name: Wait until those pods are ready
          progressive.delivery.batch_partition:
            pods: 20%

        - name: Give them a Service
          progressive.delivery.canary_service:

        - name: Send them a fifth of the traffic
          progressive.delivery.traffic_weight:
            weight: 20

        - name: Watch them
          progressive.delivery.rollout_check:
            pause: "{{ shop_pause | default('1m') }}"

        - name: Start enough for all the traffic
          progressive.delivery.batch_partition:
            pods: 100%

        - name: Send them all of it
          progressive.delivery.traffic_weight:
            weight: 100

        - name: Roll the Deployment itself, while it gets no traffic
          progressive.delivery.batch_partition:
            state: promoted
      rescue:
        - name: Keep the Deployment at the old version
          progressive.delivery.batch_partition:
            state: reverted

        - name: Fail the play
          ansible.builtin.fail:
            msg: "{{ ansible_failed_result.msg }}"
      always:
        - name: Return the traffic to the Deployment, and restore the route
          progressive.delivery.finalise_routing:

        - name: Remove the extra pods
          progressive.delivery.batch_partition:
            state: absent
