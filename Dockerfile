# The release of Node that `npm run test:node` runs. Any image with Node 20.19 or later, npm and a shell will do.
ARG BASE=node:24.24.0-slim

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/bundle.js scripts/
COPY src src
RUN node scripts/bundle.js

FROM ${BASE}
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
# For `berth validate --values`.
COPY helm/berth/values.yaml helm/berth/values.schema.json helm/berth/
USER 65532:65532
EXPOSE 8443 8080
# The same flag as in the chart, which gives the reason.
ENTRYPOINT ["node", "--v8-pool-size=1", "dist/main.js"]
CMD ["--help"]
