---
# After a denial, a time-out, or a job that failed or was cancelled. It never aborts somebody else's release.
- name: Find this workflow's release
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Take its id from the artifact
      ansible.builtin.set_fact:
        own_release: "{{ rollout_results | default([]) | selectattr('phase', 'in', ['waiting', 'failed']) | map(attribute='id') | join }}"

    - name: Ask the cluster, since a cancelled job leaves no artifact
      when: own_release == ''
      block:
        - name: Read the latest release
          progressive.delivery.rollout_info:
            namespace: "{{ rollout_namespace }}"
            name: "{{ rollout_workload }}"
          register: latest

        - name: Take its id if this workflow started it
          ansible.builtin.set_fact:
            own_release: "{{ latest.releases[0].id }}"
          when: (latest.releases[0].history[0].reason | default('')).startswith('AWX workflow ' ~ awx_workflow_job_id ~ ',')

- name: Abort it
  ansible.builtin.import_playbook: progressive.delivery.abort
  vars:
    rollout_id: "{{ own_release }}"
    rollout_reason: "AWX workflow {{ awx_workflow_job_id }} was denied, timed out or did not finish."
  when: own_release != ''

- name: Mark the workflow as failed
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Fail, because AWX counts a failure whose handler succeeds as a success
      ansible.builtin.fail:
        msg: "The workflow did not finish. {{ rollout_result.message | default('It had no release to abort.') }}"
