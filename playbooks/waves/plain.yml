---
- name: "{{ __rollout_title | default('Release') }}"
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  serial: "{{ query('progressive.delivery.rollout_fleet', 'waves') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  tasks:
    # The free strategy ignores max_fail_percentage and any_errors_fatal. Ansible does stop once a whole wave has failed.
    - name: Start no wave after a failure
      ansible.builtin.fail:
        msg: >-
          Not started, and no later wave will be, because the release failed on
          {{ ansible_play_hosts_all | reject('in', ansible_play_hosts) | join(', ') }}.
      when: ansible_play_hosts | length < ansible_play_hosts_all | length

    - name: Run on this host
      ansible.builtin.import_role:
        name: progressive.delivery.rollout
        tasks_from: "{{ __rollout_playbook | default('release') }}"
