# The demo in containers, on PostgreSQL alone: docker compose -f docker-compose.postgres.yml up --build
# Every port is published on loopback only, since the default token and password are no secret.
name: nest-seckill-postgres

x-app: &app
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy

x-environment: &environment
  STORE_URL: postgres://seckill:${POSTGRES_PASSWORD:-demo-password}@postgres:5432/seckill
  ADMIN_TOKEN: ${ADMIN_TOKEN:-demo-token}
  DEMO: ${DEMO:-true}
  TRUST_PROXY: '1'
  # These come from the shell or .env, if set there.
  DEMO_STOCK:
  ADMIN_TOKEN_PREVIOUS:
  READ_TOKEN:
  READ_TOKEN_PREVIOUS:
  BUYER_JWT_SECRET:
  BUYER_JWT_SECRET_PREVIOUS:
  BUYER_JWKS_URL:
  BUYER_JWT_ISSUER:
  BUYER_JWT_AUDIENCE:
  LOCK_LEASE_MS:
  LOCK_WAIT_MS:
  RATE_LIMIT_PER_MINUTE:
  WEBHOOK_URL:
  WEBHOOK_SECRET:
  WEBHOOK_SECRET_PREVIOUS:
  WEBHOOK_BATCH_SIZE:
  CORS_ORIGINS:
  LOG_LEVEL:
  LOG_FORMAT:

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
