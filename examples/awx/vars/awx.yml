---
# What configure.yml creates in AWX.
namespace_question: {variable: rollout_namespace, question_name: Namespace, type: text, required: true}
workload_question:
  {variable: rollout_workload, question_name: Workload, question_description: "web or sts/db", type: text, required: true}
image_question: {variable: rollout_image, question_name: New image, type: text, required: true}
pause_question: {variable: rollout_pause, question_name: Pause of each step, type: text, required: false, default: 5m}
reason_question: {variable: rollout_reason, question_name: Reason, type: text, required: false}
target_survey: ["{{ namespace_question }}", "{{ workload_question }}", "{{ reason_question }}"]
to_question:
  variable: rollout_to
  question_name: Version to go back to
  question_description: A release's id from the history, or -2. Leave it empty for the previous version.
  type: text
  required: false
going_back_survey: ["{{ namespace_question }}", "{{ workload_question }}", "{{ to_question }}", "{{ reason_question }}"]
reading_survey: ["{{ namespace_question }}", "{{ workload_question }}"]

job_templates:
  - name: Rollout - release
    playbook: release.yml
    survey:
      - "{{ namespace_question }}"
      - "{{ workload_question }}"
      - "{{ image_question | combine({'required': false, 'question_description': 'Leave it empty to resume.'}) }}"
      - {variable: rollout_steps, question_name: Steps, question_description: "Such as 10,25,50", type: text, required: false}
      - "{{ pause_question }}"
      - {variable: rollout_approve, question_name: Step to approve, type: text, required: false}
      - "{{ reason_question }}"
  - {name: Rollout - promote in full, playbook: promote_full.yml, survey: "{{ target_survey }}"}
  - {name: Rollout - abort, playbook: abort.yml, survey: "{{ target_survey }}"}
  - {name: Rollout - pause, playbook: pause.yml, survey: "{{ target_survey }}"}
  - {name: Rollout - resume, playbook: resume.yml, survey: "{{ target_survey }}"}
  - {name: Rollout - retry, playbook: retry.yml, survey: "{{ target_survey }}"}
  - {name: Rollout - undo, playbook: undo.yml, survey: "{{ going_back_survey }}"}
  - {name: Rollout - rollback, playbook: rollback.yml, survey: "{{ going_back_survey }}"}
  - {name: Rollout - history, playbook: history.yml, survey: "{{ reading_survey }}"}
  - {name: Rollout - watch, playbook: watch.yml, survey: "{{ reading_survey }}"}
  - {name: Rollout - status, playbook: status.yml, survey: ["{{ namespace_question }}"]}
  - name: Rollout - convert
    playbook: convert.yml
    survey:
      - {variable: rollout_resource, question_name: File with the Rollout or Canary, type: text, required: true}
      - {variable: rollout_output, question_name: Folder for the result, type: text, required: true}
  - {name: Rollout - watchdog, playbook: watchdog.yml}
  - name: Rollout - adopt
    playbook: adopt.yml
    survey:
      - "{{ namespace_question }}"
      - "{{ workload_question | combine({'question_description': 'rollout/web or canary/web'}) }}"
      - {variable: rollout_confirm, question_name: Carry out the plan, type: text, required: false, default: "false"}
  - {name: Rollout - workflow start, playbook: workflow_start.yml}
  - {name: Rollout - workflow finish, playbook: workflow_finish.yml}
  - {name: Rollout - workflow abort, playbook: workflow_abort.yml}

workflow_name: Rollout with approval
workflow_survey:
  - "{{ namespace_question }}"
  - "{{ workload_question }}"
  - "{{ image_question }}"
  - {variable: gate_weight, question_name: Traffic before the approval (%), type: text, required: true, default: "10"}
  - {variable: later_weights, question_name: Steps after it (%), type: text, required: false, default: "25,50"}
  - "{{ pause_question }}"
  - {variable: note, question_name: Note for the record, type: text, required: false}

# Each node comes after those that it leads to, because a link needs its target to exist.
workflow_nodes:
  - {identifier: abort, template: Rollout - workflow abort}
  - {identifier: finish, template: Rollout - workflow finish, failure: [abort]}
  - identifier: approval
    approval: {name: "Send more traffic to the new version?", timeout: 14400}
    success: [finish]
    failure: [abort]
  - {identifier: start, template: Rollout - workflow start, success: [approval], failure: [abort]}

# Cancelling a whole workflow runs no further node. The watchdog ends what that leaves open.
watchdog_rrule: DTSTART:20250101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=5
watchdog_deadline: 6h
watchdog_watch_for: 4m
