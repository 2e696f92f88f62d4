# packaging/dist.sh sets the variables, and runs nfpm in a folder that holds what it has built.
name: millrace
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
priority: optional
maintainer: Millrace maintainers <maintainers@users.noreply.millrace.example>
homepage: https://github.com/millrace/millrace
license: Apache-2.0
description: |-
  log shipper with a bundled Kafka-protocol broker
  Millrace ships files, syslog and other logs to Kafka topics, and loses no
  line to a crash. It sends to any Kafka, or to its own broker, which needs
  no JVM. Its command is "agent".
umask: 0o022

contents:
  - { src: agent, dst: /usr/bin/agent, file_info: { mode: 0o755 } }
  - { src: linux/millrace.service, dst: /usr/lib/systemd/system/millrace.service }
  - { dst: /etc/millrace, type: dir }
  - { src: linux/pipeline.hcl, dst: /etc/millrace/pipeline.hcl, type: config|noreplace }
  - { src: linux/environment, dst: /etc/millrace/environment, type: config|noreplace, file_info: { mode: 0o600 } }
  - { src: completions/agent.bash, dst: /usr/share/bash-completion/completions/agent }
  - { src: completions/agent.fish, dst: /usr/share/fish/vendor_completions.d/agent.fish }
  - { src: completions/agent.zsh, dst: /usr/share/zsh/vendor-completions/_agent, packager: deb }
  - { src: completions/agent.zsh, dst: /usr/share/zsh/site-functions/_agent, packager: rpm }
  - { dst: /usr/share/millrace, type: dir }
  - { src: alerts.yml, dst: /usr/share/millrace/alerts.yml }
  - { dst: /usr/share/doc/millrace, type: dir }
  - { src: docs, dst: /usr/share/doc/millrace/docs, type: tree }
  - { src: README.md, dst: /usr/share/doc/millrace/README.md }
  - { src: THIRD-PARTY-LICENSES, dst: /usr/share/doc/millrace/THIRD-PARTY-LICENSES }
  - { src: LICENSE, dst: /usr/share/doc/millrace/LICENSE, type: license, packager: rpm }
  - { src: linux/copyright, dst: /usr/share/doc/millrace/copyright, packager: deb }
  - { src: linux/lintian-overrides, dst: /usr/share/lintian/overrides/millrace, packager: deb }

scripts:
  preinstall: linux/scripts/preinstall
  postinstall: linux/scripts/postinstall
  preremove: linux/scripts/preremove
  postremove: linux/scripts/postremove

deb:
  predepends: [passwd]
rpm:
  buildhost: localhost
overrides:
  deb:
    recommends: [ca-certificates]
  rpm:
    depends: [/usr/sbin/useradd, coreutils]
