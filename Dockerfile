FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY nest-cli.json tsconfig*.json ./
COPY scripts scripts
COPY src src
RUN npm run build
# The optional peers stay, at their locked versions, so that LOCK_URL may name PostgreSQL or ZooKeeper.
RUN npm pkg delete devDependencies peerDependenciesMeta && npm prune --ignore-scripts --no-audit --no-fund
# Copies keep the modes of the clone, which may let only its owner read.
RUN chmod -R a+rX package.json dist

FROM node:24-slim
ENV NODE_ENV=production HOST=0.0.0.0 PORT=8888
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/seckill.js /usr/local/bin/seckill
# This is the user node. Kubernetes' runAsNonRoot accepts only a number.
USER 1000:1000
EXPOSE 8888
HEALTHCHECK --interval=5s --timeout=3s --start-period=20s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/health/ready`).then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
CMD ["node", "dist/main.js"]
