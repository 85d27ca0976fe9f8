openapi: 3.0.3
info:
  title: Weir
  version: "1"
  description: >-
    Rate-limit and login decisions, on the api listener. Every wait is in whole seconds,
    rounded up. A body is at most 256 KiB, and an unknown field is an error.
  license: {name: Apache-2.0}
servers:
  - url: http://127.0.0.1:8081
security: [{}, {token: []}]

paths:
  /v1/check:
    post:
      operationId: check
      summary: Spend from several limits, all or nothing
      requestBody: {$ref: "#/components/requestBodies/Checks"}
      responses:
        "200": {$ref: "#/components/responses/Decision"}
        "429":
          description: Refused, and nothing was spent.
          headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/peek:
    post:
      operationId: peek
      summary: Say whether a check would pass, and spend nothing
      requestBody: {$ref: "#/components/requestBodies/Checks"}
      responses:
        "200": {$ref: "#/components/responses/Decision"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/charge:
    post:
      operationId: charge
      summary: Record a cost that is known only afterwards, even into debt
      requestBody: {$ref: "#/components/requestBodies/Checks"}
      responses:
        "200": {$ref: "#/components/responses/Decision"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/refund:
    post:
      operationId: refund
      summary: Give back one check or charge, once
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [receipt]
              properties:
                receipt: {type: string}
      responses:
        "200":
          description: The receipt is genuine.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [refunded]
                properties:
                  refunded: {type: boolean, description: False if the receipt has been used or has expired.}
                  degraded: {$ref: "#/components/schemas/Degraded"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/renew:
    post:
      operationId: renew
      summary: Exchange a lease for a new one, before it expires
      requestBody: {$ref: "#/components/requestBodies/Lease"}
      responses:
        "200":
          description: The lease is genuine.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [held]
                properties:
                  held: {type: boolean, description: False if the lease has been used or has expired.}
                  lease: {type: string, description: Replaces the lease that was sent.}
                  expires_in: {$ref: "#/components/schemas/Seconds"}
                  degraded: {$ref: "#/components/schemas/Degraded"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/release:
    post:
      operationId: release
      summary: Free the places of a lease, once
      requestBody: {$ref: "#/components/requestBodies/Lease"}
      responses:
        "200":
          description: The lease is genuine.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [released]
                properties:
                  released: {type: boolean, description: False if the lease has been used or has expired.}
                  degraded: {$ref: "#/components/schemas/Degraded"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/login/begin:
    post:
      operationId: beginLogin
      summary: Ask whether a password may be checked
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [login, account, address]
              properties:
                login: {$ref: "#/components/schemas/LoginName"}
                account: {$ref: "#/components/schemas/AccountName"}
                address: {$ref: "#/components/schemas/Address"}
                device: {$ref: "#/components/schemas/Device"}
                password: {type: string, description: Lets a repeated wrong password count once. It is never stored or logged.}
                basic: {type: boolean, description: The password comes with every request.}
                hostname: {type: string, description: The site on which a hosted CAPTCHA must have been solved.}
                challenge:
                  description: The answer to Weir's challenge, or true to vouch for the app's own.
                  oneOf: [{type: string}, {type: boolean}]
      responses:
        "200": {$ref: "#/components/responses/AttemptAllowed"}
        "429": {$ref: "#/components/responses/AttemptRefused"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/code:
    post:
      operationId: beginCode
      summary: Ask whether a second-factor code may be checked
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [login, account, address]
              properties:
                login: {$ref: "#/components/schemas/LoginName"}
                account: {$ref: "#/components/schemas/AccountName"}
                address: {$ref: "#/components/schemas/Address"}
                device: {$ref: "#/components/schemas/Device"}
      responses:
        "200": {$ref: "#/components/responses/AttemptAllowed"}
        "429": {$ref: "#/components/responses/AttemptRefused"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/finish:
    post:
      operationId: finishLogin
      summary: Report how an attempt ended, to any instance
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [attempt, outcome]
              properties:
                attempt: {type: string}
                outcome: {type: string, enum: [success, failure, second_factor, neutral, unclear]}
      responses:
        "200":
          description: The outcome is recorded.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  device: {$ref: "#/components/schemas/Device"}
                  retry_after: {$ref: "#/components/schemas/Seconds"}
                  ask_second_factor: {type: boolean}
        "409": {$ref: "#/components/responses/Spent"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/challenge:
    post:
      operationId: issueChallenge
      summary: Get a challenge ahead of an attempt
      requestBody: {$ref: "#/components/requestBodies/Account"}
      responses:
        "200":
          description: A challenge for this account.
          content: {application/json: {schema: {$ref: "#/components/schemas/Challenge"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/pass:
    post:
      operationId: issuePass
      summary: Issue a single-use pass that makes one device known
      requestBody: {$ref: "#/components/requestBodies/Account"}
      responses:
        "200":
          description: The pass, to be sent to the account's owner.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [pass, expires_in, link]
                properties:
                  pass: {type: string}
                  expires_in: {$ref: "#/components/schemas/Seconds"}
                  link: {type: string, description: The path at which the gateway redeems the pass.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/redeem:
    post:
      operationId: redeemPass
      summary: Spend a pass
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [login, pass]
              properties:
                login: {$ref: "#/components/schemas/LoginName"}
                pass: {type: string}
                device: {$ref: "#/components/schemas/Device"}
                network: {type: string, description: An address whose network becomes known in place of a device.}
      responses:
        "200":
          description: The device or the network is known to the account.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [account]
                properties:
                  account: {$ref: "#/components/schemas/AccountName"}
                  device: {$ref: "#/components/schemas/Device"}
        "409": {$ref: "#/components/responses/Spent"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/revoke:
    post:
      operationId: revoke
      summary: End an account's known devices and networks
      requestBody: {$ref: "#/components/requestBodies/Account"}
      responses:
        "200":
          description: They have ended.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [revoked]
                properties:
                  revoked: {type: boolean}
        default: {$ref: "#/components/responses/Problem"}

  /v1/forward-auth/{proxy}:
    get:
      operationId: forwardAuth
      summary: Decide a request that another proxy has received
      security: [{}, {proxyToken: []}]
      parameters:
        - {name: proxy, in: path, required: true, schema: {type: string, enum: [nginx, traefik, caddy]}}
        - {name: X-Forwarded-For, in: header, required: true, schema: {type: string}}
        - {name: X-Forwarded-Method, in: header, required: true, schema: {type: string}}
        - {name: X-Forwarded-Uri, in: header, required: true, schema: {type: string}}
        - {name: X-Forwarded-Host, in: header, schema: {type: string}}
      responses:
        "200": {description: Admitted. The body is empty.}
        "401": {description: The route needs a credential.}
        "403":
          description: For nginx, any refusal. For every proxy, a banned or denied client, a CORS preflight that Weir has answered, or a call without the right token or Host.
          headers:
            Weir-Status: {description: The status for the client., schema: {type: integer}}
            Weir-Problem: {description: The body for the client., schema: {type: string}}
        "429":
          description: Refused.
          headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}}
          content:
            application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}
            text/html: {}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The policy's api.token.}
    proxyToken: {type: apiKey, in: header, name: Weir-Token, description: The policy's api.token.}

  headers:
    RetryAfter: {required: true, schema: {type: integer, minimum: 1}}

  requestBodies:
    Lease:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [lease]
            properties:
              lease: {type: string}
    Checks:
      required: true
      content:
        application/json:
          example: {checks: [{limit: emails, key: alice, cost: 1}]}
          schema:
            type: object
            additionalProperties: false
            required: [checks]
            properties:
              checks: {type: array, minItems: 1, maxItems: 100, items: {$ref: "#/components/schemas/Check"}}
              receipt: {type: boolean, description: Ask for a receipt. Not for a peek.}
              lease: {type: boolean, description: Also take a place of each in_flight limit. Not for a charge.}
              details: {type: boolean, description: Ask for each check's own result.}
    Account:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [login, account]
            properties:
              login: {$ref: "#/components/schemas/LoginName"}
              account: {$ref: "#/components/schemas/AccountName"}

  responses:
    Decision:
      description: The strictest of the checks.
      content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
    AttemptAllowed:
      description: Check the password or the code, and then finish the attempt.
      content: {application/json: {schema: {$ref: "#/components/schemas/Attempt"}}}
    AttemptRefused:
      description: Do not check the password or the code.
      headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Attempt"}}}
    Spent:
      description: The attempt or the pass has been used, or has expired.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Problem:
      description: >-
        Nothing was decided. 400 is bad input, 401 a missing or wrong token, 403 a call from a web page
        or about a banned or denied caller, 408 a body that is too slow, 413 one that is too large, and 503 an overloaded server, a store that is down or has no room for a new key,
        or a CAPTCHA provider that fails.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Seconds: {type: integer, format: int64, minimum: 0}
    Count: {type: integer, format: int64, minimum: 0, maximum: 1000000000000}
    Degraded: {type: boolean, description: Redis was out and the outage policy decided.}
    LoginName: {type: string, description: The name of an entry of logins., example: app}
    AccountName: {type: string, description: The name as the user typed it., example: alice}
    Address: {type: string, description: The user's IP address., example: 192.0.2.1}
    Device: {type: string, description: The token that the app keeps in a cookie on the user's device.}
    Check:
      type: object
      additionalProperties: false
      required: [limit]
      properties:
        limit: {type: string, description: The name of an entry of limits.}
        key: {type: string, description: Whose allowance. Only a global limit needs none.}
        cost: {$ref: "#/components/schemas/Count"}
        tier: {type: string, description: One of the limit's tiers.}
    Decision:
      type: object
      additionalProperties: false
      required: [allowed, remaining, retry_after, limit]
      properties:
        allowed: {type: boolean}
        remaining: {$ref: "#/components/schemas/Count"}
        retry_after: {$ref: "#/components/schemas/Seconds"}
        limit: {type: string, description: The limit that decided.}
        degraded: {$ref: "#/components/schemas/Degraded"}
        receipt: {type: string}
        lease: {type: string, description: Holds the places until it is released or expires.}
        expires_in: {$ref: "#/components/schemas/Seconds"}
        checks: {type: array, items: {$ref: "#/components/schemas/CheckResult"}}
    CheckResult:
      type: object
      additionalProperties: false
      required: [allowed, remaining, retry_after, limit, reset_after]
      properties:
        allowed: {type: boolean}
        remaining: {$ref: "#/components/schemas/Count"}
        retry_after: {$ref: "#/components/schemas/Seconds"}
        limit: {type: string}
        reset_after: {$ref: "#/components/schemas/Seconds"}
    Attempt:
      type: object
      additionalProperties: false
      required: [verdict]
      properties:
        verdict: {type: string, enum: [allow, wait, challenge]}
        attempt: {type: string}
        retry_after: {$ref: "#/components/schemas/Seconds"}
        challenge_for: {type: integer, minimum: 1, description: "With wait, if a challenge will follow it: the seconds until an attempt needs none."}
        challenge: {$ref: "#/components/schemas/Challenge"}
        ask_second_factor: {type: boolean}
        shadowed: {type: string, enum: [wait, challenge], description: The verdict that shadow mode withheld.}
        degraded: {$ref: "#/components/schemas/Degraded"}
    Challenge:
      type: object
      additionalProperties: false
      required: [provider]
      properties:
        provider: {type: string, enum: [altcha, turnstile, hcaptcha, recaptcha]}
        site_key: {type: string}
        action: {type: string, description: The action with which a hosted CAPTCHA must be solved.}
        altcha: {type: object, description: The puzzle in the form that ALTCHA's widget takes.}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        limit: {type: string}
        retry_after: {$ref: "#/components/schemas/Seconds"}
        violated-policies: {type: array, items: {type: string}}
        error:
          type: object
          description: The same refusal as the OpenAI and Anthropic SDKs read it, for a request that one of them sent.
          properties:
            message: {type: string}
            type: {type: string}
            code: {type: string}
