---
# Shared by the scenarios, which run inside the sandbox: make integration ARGS="-k molecule"
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  cfg:
    defaults:
      internal_poll_interval: 0.015
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../common/inventory
        - --extra-vars=shop_namespace=molecule-${MOLECULE_SCENARIO_NAME}
  playbooks:
    create: ../common/create.yml
    verify: ../common/verify.yml
    destroy: ../common/destroy.yml
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
