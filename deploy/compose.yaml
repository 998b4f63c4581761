# Three nodes on one machine. docs/operations.md has the steps.
name: hailring

x-image: &image
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    HAILRING_SECRET_FILE: /secret/cluster.secret
    HAILRING_JOIN: node1:7946,node2:7946,node3:7946

x-node: &node
  <<: *image
  depends_on:
    secret: {condition: service_completed_successfully}
  restart: unless-stopped
  stop_grace_period: 15s
  read_only: true
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 1m

services:
  # Makes the cluster's secret, the first time only.
  secret:
    <<: *image
    entrypoint: [sh, -ec, "test -e /data/cluster.secret || hailring secret --out /data/cluster.secret"]
    volumes: ["secret:/data"]

  node1:
    <<: *node
    command: [serve, --advertise, node1]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["node1:/data", "secret:/secret:ro"]

  node2:
    <<: *node
    command: [serve, --advertise, node2]
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["node2:/data", "secret:/secret:ro"]

  node3:
    <<: *node
    command: [serve, --advertise, node3]
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["node3:/data", "secret:/secret:ro"]

  # Founds the cluster, and changes nothing on later starts.
  init:
    <<: *image
    depends_on: [node1, node2, node3]
    entrypoint: [sh, -ec, "HAILRING_TOKEN=$$(hailring token --role operator) hailring init --url http://node1:8080"]
    restart: on-failure:5
    volumes: ["secret:/secret:ro"]

volumes:
  secret:
  node1:
  node2:
  node3:
