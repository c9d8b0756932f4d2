---
# Workloads in several namespaces or clusters. None goes past its first step unless all have passed it.
# After that each is on its own. Within one namespace, rollout_workloads keeps them together to the end.
# ansible-playbook -i examples/inventory/fleet.yml examples/together.yml --forks 10
- name: Take every workload through its first step
  hosts: shop
  connection: local
  gather_facts: false
  strategy: free  # noqa: run-once[play]
  tasks:
    - name: Keep a failed host in the run, so that the next play sees it
      block:
        - name: Release as far as the first step
          ansible.builtin.import_role:
            name: progressive.delivery.rollout
          vars:
            rollout_until_step: 1
      rescue:
        - name: Mark the host
          ansible.builtin.set_fact:
            shop_failed: true

- name: Go on together, or go back together
  hosts: shop
  connection: local
  gather_facts: false
  strategy: free  # noqa: run-once[play]
  vars:
    shop_failures: >-
      {{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('shop_failed', 'defined')
         | map(attribute='inventory_hostname') | list }}
  tasks:
    - name: Promote or abort the release that the first play left waiting
      ansible.builtin.include_role:
        name: progressive.delivery.rollout
        tasks_from: "{{ 'abort' if shop_failures else 'release' }}"
      loop: "{{ [rollout_result] | selectattr('phase', 'eq', 'waiting') | map(attribute='id') | list }}"
      loop_control:
        loop_var: rollout_id

    - name: Fail if any workload did
      ansible.builtin.fail:
        msg: "All went back, because the first step failed for {{ shop_failures | join(', ') }}."
      when: shop_failures | length > 0
