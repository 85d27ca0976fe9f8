http:
  routers:
    app:
      rule: PathPrefix(`/`)
      service: app
      # Put weir before any middleware that changes the path.
      # With api.token, also enable the lines that begin with #+.
      middlewares:
        #+ - add-weir-token
        - weir
        #+ - drop-weir-token

  middlewares:
    weir:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/forward-auth/traefik
        # If this were true, a client could choose the path that Weir sees.
        trustForwardHeader: false
        # Only Weir says who the caller is. Some servers read an underscore or a dot as a dash.
        authResponseHeadersRegex: (?i)^X[-_.]Weir[-_.]
        maxResponseBodySize: 65536
    #+ add-weir-token: {headers: {customRequestHeaders: {Weir-Token: YOUR_TOKEN}}}
    #+ drop-weir-token: {headers: {customRequestHeaders: {Weir-Token: ""}}}

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
