---
# Creates the job templates, the workflow and the watchdog's schedules. It needs the awx.awx collection, and finds AWX
# through CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. The first five variables name things that exist already.
- name: Configure AWX for staged releases
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    organization: Default
    project: Rollouts
    inventory: Localhost
    credential: Kubernetes
    execution_environment: Rollouts
    watched_namespaces: [shop]
  vars_files: [vars/awx.yml]
  tasks:
    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ organization }}"
        project: "{{ project }}"
        inventory: "{{ inventory }}"
        credentials: ["{{ credential }}"]
        execution_environment: "{{ execution_environment }}"
        playbook: "{{ item.playbook }}"
        allow_simultaneous: true  # the record orders the runs, and an abort must never queue
        ask_variables_on_launch: "{{ 'survey' not in item }}"
        survey_enabled: "{{ 'survey' in item }}"
        survey_spec: "{{ {'name': '', 'description': '', 'spec': item.survey} if 'survey' in item else omit }}"
      loop: "{{ job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ workflow_name }}"
        organization: "{{ organization }}"
        allow_simultaneous: true
        survey_enabled: true
        survey_spec: {name: "", description: "", spec: "{{ workflow_survey }}"}

    - name: Create and link its nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ workflow_name }}"
        organization: "{{ organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.template | default(omit) }}"
        approval_node: "{{ item.approval | default(omit) }}"
        success_nodes: "{{ item.success | default([]) }}"
        failure_nodes: "{{ item.failure | default([]) }}"
      loop: "{{ workflow_nodes }}"
      loop_control:
        label: "{{ item.identifier }}"

    - name: Schedule the watchdog
      awx.awx.schedule:
        name: Watch {{ item }}
        organization: "{{ organization }}"
        unified_job_template: Rollout - watchdog
        rrule: "{{ watchdog_rrule }}"
        extra_data:
          rollout_namespace: "{{ item }}"
          rollout_deadline: "{{ watchdog_deadline }}"
          rollout_watch_for: "{{ watchdog_watch_for }}"
      loop: "{{ watched_namespaces }}"
