# The image holds the binary, CA certificates and licences. It has no shell, and writes only to /var/lib/weir.
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
ENV CGO_ENABLED=0 GOFLAGS=-trimpath
RUN go build -ldflags "-s -w -X main.release=${VERSION}" -o /out/weir ./cmd/weir \
 && packaging/notices linux >/out/NOTICES \
 && mkdir /out/state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /out/NOTICES /usr/share/doc/weir/
COPY --from=build /out/weir /usr/bin/weir
COPY --from=build --chown=65532:65532 /out/state /var/lib/weir
USER 65532:65532
# The default state folder is then on the volume, where the commands find it too.
ENV PATH=/usr/bin XDG_STATE_HOME=/var/lib
VOLUME /var/lib/weir
EXPOSE 8080
ENTRYPOINT ["/usr/bin/weir"]
CMD ["serve", "--config", "/etc/weir/weir.yaml"]
