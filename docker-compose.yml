# The demo in containers: two instances over one durable Redis, and nginx over both.
# Every port is published on loopback only, since the default token is no secret.
name: nest-seckill

x-app: &app
  extends:
    file: deploy/compose-instance.yml
    service: instance
  depends_on:
    redis:
      condition: service_healthy

x-environment: &environment
  REDIS_URL: ${REDIS_URL:-redis://redis:6379}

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
