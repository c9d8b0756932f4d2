---
# AWX installs this when it syncs the project, if the organization has a Galaxy credential.
# `ansible-galaxy collection build` makes the file: commit it here.
collections:
  - name: collections/progressive-delivery-0.2.0.tar.gz
    type: file
