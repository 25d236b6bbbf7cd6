name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          # The executable is a copy of this Node.
          node-version: 24
          registry-url: https://registry.npmjs.org
          package-manager-cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Check that the tag is the package's version
        run: |
          version=$(npm pkg get version | tr -d '"')
          if [ "$TAG" != "v$version" ]; then
            echo "::error::The tag is $TAG, and package.json says $version."
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"

      - name: Build the files and the image
        run: |
          npm ci --ignore-scripts
          npm run release -- --image "$IMAGE" \
            --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$TAG"
          docker build --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

      # The image goes first, because the chart and the manifests name it.
      - name: Publish the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE:$VERSION"

      - name: Publish the package
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: npm publish "./release/kube-berth-$VERSION.tgz"

      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$TAG" release/* --verify-tag --notes 'See CHANGELOG.md.'
