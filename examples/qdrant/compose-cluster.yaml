# Three Qdrant nodes in one cluster, reachable through the first, from this machine only.
#   docker compose -f examples/qdrant/compose-cluster.yaml up -d
name: qdrant-cluster

x-node: &node
  image: qdrant/qdrant:v1.19.0
  restart: unless-stopped
  environment:
    QDRANT__CLUSTER__ENABLED: "true"

services:
  node1:
    <<: *node
    command: ./qdrant --uri http://node1:6335
    ports:
      - 127.0.0.1:6333:6333 # REST
      - 127.0.0.1:6334:6334 # gRPC
    volumes:
      - node1:/qdrant/storage
  node2:
    <<: *node
    command: ./qdrant --bootstrap http://node1:6335 --uri http://node2:6335
    depends_on: [node1]
    volumes:
      - node2:/qdrant/storage
  node3:
    <<: *node
    command: ./qdrant --bootstrap http://node1:6335 --uri http://node3:6335
    depends_on: [node1]
    volumes:
      - node3:/qdrant/storage

volumes:
  node1:
  node2:
  node3:
