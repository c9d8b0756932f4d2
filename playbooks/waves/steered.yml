---
# With rollout_waves. Ansible would run no second play once a whole wave has failed, so hosts fail only at the very end.
- name: "{{ __rollout_title | default('Release') }}"
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  serial: "{{ query('progressive.delivery.rollout_fleet', 'waves') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  vars:
    __rollout_steered: true
  tasks:
    - name: Wait for this wave's turn
      progressive.delivery.rollout_wave:
        event: start
      register: __rollout_turn

    - name: Take the turn
      when: __rollout_turn.starts
      block:
        - name: Run on this host
          ansible.builtin.include_role:
            name: progressive.delivery.rollout
            tasks_from: "{{ __rollout_playbook | default('release') }}"

        - name: Tell the later waves of the success
          progressive.delivery.rollout_wave:
            event: succeeded
      rescue:
        - name: Tell the later waves of the failure
          progressive.delivery.rollout_wave:
            event: failed

- name: End the waves
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  connection: local
  gather_facts: false
  strategy: "{{ lookup('progressive.delivery.rollout_fleet', 'strategy') }}"
  vars:
    __rollout_steered: true
  tasks:
    - name: Decide whether this host goes back
      progressive.delivery.rollout_wave:
        event: decide
      register: __rollout_verdict

    - name: Go back after a failure in the fleet
      when: __rollout_verdict.rolls_back
      block:
        - name: Roll back the release that this run promoted
          ansible.builtin.include_role:
            name: progressive.delivery.rollout
            tasks_from: rollback
          vars:
            __rollout_named: "{{ __rollout_verdict.target }}"
      always:
        - name: Put the rollback into the report
          progressive.delivery.rollout_wave:
            event: rolled_back

    - name: Fail if this host did
      ansible.builtin.fail:
        msg: "{{ __rollout_verdict.failure }}"
      when: __rollout_verdict.failure != ''
