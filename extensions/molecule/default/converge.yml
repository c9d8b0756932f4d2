---
- name: Release with the role
  hosts: localhost
  gather_facts: false
  roles:
    - role: progressive.delivery.rollout
      rollout_namespace: "{{ shop_namespace }}"
      rollout_workload: web
      rollout_image: "{{ shop_image }}"
      rollout_steps: [20]
      rollout_pause: "{{ shop_pause }}"
      rollout_settle: 0
