# The demo in containers, on PostgreSQL alone: docker compose -f docker-compose.postgres.yml up
# Every port is published on loopback only, since the default token and password are no secret.
name: nest-seckill-postgres

x-app: &app
  extends:
    file: deploy/compose-instance.yml
    service: instance
  depends_on:
    postgres:
      condition: service_healthy

x-environment: &environment
  STORE_URL: ${STORE_URL:-postgres://seckill:${POSTGRES_PASSWORD:-demo-password}@postgres:5432/seckill}

services:
  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: seckill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-demo-password}
    volumes:
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that first fills the volume listens only on its socket.
      test: ['CMD', 'pg_isready', '-h', '127.0.0.1', '-U', 'seckill']
      interval: 2s
      timeout: 2s
      retries: 30

  app-1:
    <<: *app
    environment:
      <<: *environment
      INSTANCE_NAME: app-1
    ports:
      - 127.0.0.1:8888:8888

  app-2:
    <<: *app
    environment:
      <<: *environment
      INSTANCE_NAME: app-2
    ports:
      - 127.0.0.1:8889:8888

  nginx:
    image: nginx:stable-alpine
    restart: unless-stopped
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      app-1:
        condition: service_healthy
      app-2:
        condition: service_healthy

volumes:
  postgres-data:
