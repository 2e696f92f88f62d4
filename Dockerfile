FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X github.com/millrace/millrace/agent/cli.version=$VERSION" -o /image/usr/bin/agent ./agent
RUN install -D -m 0644 packaging/container/pipeline.hcl /image/etc/millrace/pipeline.hcl
RUN install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt
RUN install -d -o 65532 -g 65532 -m 0700 /image/var/lib/millrace
RUN install -d -o 65532 -g 65532 -m 0770 /image/var/spool/millrace

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
VOLUME /var/lib/millrace
EXPOSE 9092
ENTRYPOINT ["/usr/bin/agent"]
CMD ["run", "-f", "/etc/millrace"]
