# The demo in containers: two instances over one durable Redis, and nginx over both.
# Every port is published on loopback only, since the default token is no secret.
name: nest-seckill

x-app: &app
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    redis:
      condition: service_healthy

x-environment: &environment
  REDIS_URL: redis://redis:6379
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
  redis:
    image: redis:8-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction --save ''
    restart: unless-stopped
    volumes:
      - redis-data:/data
    healthcheck:
      test: ['CMD-SHELL', 'redis-cli ping | grep -q PONG']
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
  redis-data:
