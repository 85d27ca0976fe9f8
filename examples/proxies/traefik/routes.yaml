http:
  routers:
    app:
      rule: PathPrefix(`/`)
      service: app
      # Put weir before any middleware that changes the path.
      # With api.token, also enable the lines that begin with #+.
      # For pages on another origin, enable those that begin with #~.
      middlewares:
        #~ - cors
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
    # Traefik forwards whatever Weir answers with 2xx, so it must answer preflights itself.
    #~ cors:
    #~   headers:
    #~     accessControlAllowOriginList: ["https://app.example"]
    #~     accessControlAllowCredentials: true
    #~     accessControlAllowMethods: [GET, POST, PUT, PATCH, DELETE]
    #~     accessControlAllowHeaders: [Authorization, Content-Type, X-Api-Key]
    #~     accessControlExposeHeaders: [Retry-After, RateLimit, RateLimit-Policy]
    #~     addVaryHeader: true
    #+ add-weir-token: {headers: {customRequestHeaders: {Weir-Token: YOUR_TOKEN}}}
    #+ drop-weir-token: {headers: {customRequestHeaders: {Weir-Token: ""}}}

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
