apiVersion: v2
name: weir
description: A rate-limiting gateway, login guard and decision service
type: application
version: 0.1.0
appVersion: devel
kubeVersion: ">=1.23.0-0"
