---
# notify: post to a Slack incoming webhook, whose URL is in SLACK_WEBHOOK_URL.
- name: Tell Slack
  ansible.builtin.uri:
    url: "{{ lookup('ansible.builtin.env', 'SLACK_WEBHOOK_URL') }}"
    method: POST
    body_format: json
    body:
      # Slack acts on these three characters, as in <!channel>.
      text: "{{ slack_text | trim | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"
    timeout: 10
  vars:
    slack_text: >-
      {{ rollout_result.namespace }}/{{ rollout_result.workload }}, {{ rollout_result.canary.images.values() | join(', ') }}:
      {{ 'started' if rollout_event == 'start' else rollout_result.phase }}. {{ rollout_result.message }}
  no_log: true  # the URL is a secret
