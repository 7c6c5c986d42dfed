# One instance, as both Compose files run it.

# Compose stops here, with the message, on a setting that would be unsafe.
x-checks:
  # Compose expands a $ in .env, which can leave nothing of a secret.
  - ${ADMIN_TOKEN+${ADMIN_TOKEN:?it is empty. Put its value in single quotes, or delete the line}}
  - ${BUYER_JWT_SECRET+${BUYER_JWT_SECRET:?it is empty. Put its value in single quotes, or delete the line}}
  # The demo sells to anyone, so it is the default only where nothing suggests a real sale.
  - ${ADMIN_TOKEN:+${DEMO:?with ADMIN_TOKEN, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${ADMIN_TOKEN_FILE:+${DEMO:?with ADMIN_TOKEN_FILE, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${STORE_URL:+${DEMO:?with STORE_URL, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${STORE_URL_FILE:+${DEMO:?with STORE_URL_FILE, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${REDIS_URL:+${DEMO:?with REDIS_URL, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${REDIS_URL_FILE:+${DEMO:?with REDIS_URL_FILE, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${LOCK_URL:+${DEMO:?with LOCK_URL, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${LOCK_URL_FILE:+${DEMO:?with LOCK_URL_FILE, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${WEBHOOK_URL:+${DEMO:?with WEBHOOK_URL, set DEMO=false, or DEMO=true to sell to anyone}}
  - ${WEBHOOK_URL_FILE:+${DEMO:?with WEBHOOK_URL_FILE, set DEMO=false, or DEMO=true to sell to anyone}}

services:
  instance:
    build: ..
    # Builds on each `up`, so that an old image does not run after a `git pull`.
    pull_policy: build
    restart: unless-stopped
    stop_grace_period: 30s
    # With all of .env, the instance can refuse a misspelt name.
    env_file:
      - path: ../.env
        required: false
    environment:
      HOST: 0.0.0.0
      PORT: '8888'
      ADMIN_TOKEN: ${ADMIN_TOKEN:-demo-token}
      DEMO: ${DEMO:-true}
      TRUST_PROXY: ${TRUST_PROXY:-1}
      # These come from the shell or .env, if set there.
      STORE_URL:
      LOCK_URL:
      KEY_PREFIX:
      SKIP_DURABILITY_CHECK:
      REDIS_MIN_REPLICAS:
      LOCK_LEASE_MS:
      LOCK_WAIT_MS:
      QUEUE_LIMIT:
      ADMIN_TOKEN_PREVIOUS:
      READ_TOKEN:
      READ_TOKEN_PREVIOUS:
      STAFF_TOKENS:
      STAFF_TOKENS_PREVIOUS:
      BUYER_JWT_SECRET:
      BUYER_JWT_SECRET_PREVIOUS:
      BUYER_JWKS_URL:
      BUYER_JWT_ISSUER:
      BUYER_JWT_AUDIENCE:
      BUYER_JWT_ALLOW_ANONYMOUS:
      OPEN_SALE:
      RATE_LIMIT_PER_MINUTE:
      CORS_ORIGINS:
      WEBHOOK_URL:
      WEBHOOK_SECRET:
      WEBHOOK_SECRET_PREVIOUS:
      WEBHOOK_BATCH_SIZE:
      LOG_LEVEL:
      LOG_FORMAT:
      WARM_UP:
      SHUTDOWN_DELAY_MS:
      DEMO_STOCK:
      REDIS_URL:
      ADMIN_TOKEN_FILE:
      ADMIN_TOKEN_PREVIOUS_FILE:
      READ_TOKEN_FILE:
      READ_TOKEN_PREVIOUS_FILE:
      STAFF_TOKENS_FILE:
      STAFF_TOKENS_PREVIOUS_FILE:
      BUYER_JWT_SECRET_FILE:
      BUYER_JWT_SECRET_PREVIOUS_FILE:
      WEBHOOK_SECRET_FILE:
      WEBHOOK_SECRET_PREVIOUS_FILE:
      STORE_URL_FILE:
      REDIS_URL_FILE:
      LOCK_URL_FILE:
      BUYER_JWKS_URL_FILE:
      WEBHOOK_URL_FILE:
