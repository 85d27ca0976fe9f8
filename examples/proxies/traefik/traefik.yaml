# Traefik on :8080, asking Weir on :8081 before each request to an app on :3000.
# To try it, in this folder: traefik --configfile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8080

providers:
  file:
    filename: routes.yaml
