# From the repository's root: docker build -f deploy/Dockerfile -t hailring .
FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /hailring ./cmd/node

FROM alpine:3.22
RUN adduser -D -H -u 10001 hailring && install -d -o hailring -g hailring -m 700 /data
COPY --from=build /hailring /usr/local/bin/hailring
USER 10001
VOLUME /data
# These addresses are not loopback, so the node needs --secret-file.
ENV HAILRING_DATA=/data HAILRING_HTTP=0.0.0.0:8080 HAILRING_RPC=0.0.0.0:7070 HAILRING_GOSSIP=0.0.0.0:7946
EXPOSE 8080 7070 7946 7946/udp
ENTRYPOINT ["hailring"]
CMD ["serve"]
