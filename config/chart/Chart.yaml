apiVersion: v2
name: remora
description: Checks and repairs the Rancher imports of Cluster API clusters
type: application
# `make release` sets both.
version: 0.1.0-dev
appVersion: v0.1.0-dev
sources:
  - https://github.com/remora/remora
