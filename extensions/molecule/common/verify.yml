---
- name: Verify the release
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask the shop through the router
      ansible.builtin.uri:
        url: "{{ sandbox.traefik_url }}"
        headers:
          Host: shop.test
        use_proxy: false
        return_content: true
      register: answer
      until: answer.status == 200 and (answer.content | from_json).namespace == shop_namespace
      retries: 30
      delay: 1

    - name: List what is left
      ansible.builtin.command: "{{ kubectl }} get deployments,services --output name"
      register: left
      changed_when: false

    - name: Read the record
      progressive.delivery.rollout_info:
        namespace: "{{ shop_namespace }}"
      register: info

    - name: The new version answers, and no copy remains
      ansible.builtin.assert:
        that:
          - (answer.content | from_json).image == shop_image
          - left.stdout_lines == ['deployment.apps/web', 'service/web']
          - info.releases | map(attribute='phase') | list == ['promoted']
