apiVersion: v2
name: berth
description: An admission webhook that settles where a pod belongs before it starts
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.30.0-0'
