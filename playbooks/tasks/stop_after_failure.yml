---
# The free strategy ignores max_fail_percentage and any_errors_fatal. Ansible does stop once a whole wave has failed.
- name: Start no wave after a failure
  ansible.builtin.fail:
    msg: >-
      Not started, and no later wave will be, because the release failed on
      {{ ansible_play_hosts_all | reject('in', ansible_play_hosts) | join(', ') }}.
  when: ansible_play_hosts | length < ansible_play_hosts_all | length
