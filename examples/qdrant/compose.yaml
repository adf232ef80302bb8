# One Qdrant node, reachable from this machine only.
#   docker compose -f examples/qdrant/compose.yaml up -d
services:
  qdrant:
    image: qdrant/qdrant:v1.19.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:6333:6333 # REST
      - 127.0.0.1:6334:6334 # gRPC
    volumes:
      - storage:/qdrant/storage

volumes:
  storage:
