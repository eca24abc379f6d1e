#!/usr/bin/env bash
# Fetch what tests/runners and tests/deploy need. Run install.sh first.
# Requires Go 1.27, Java 25, Maven 3.10 and micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools="${COTERIE_TOOLS:-$HOME/.cache/coterie-tools}"
mkdir -p "$tools/bin"

go_program() {
    local package=$1 version=$2
    if ! go version -m "$tools/bin/${package##*/}" 2>/dev/null | grep -E "^\s+mod\s.*\s$version\s" >/dev/null; then
        GOBIN="$tools/bin" go install "$package@$version"
    fi
}
go_program github.com/apache/beam/sdks/v2/go/cmd/prism v2.79.0
go_program github.com/fsouza/fake-gcs-server v1.56.1

if ! cmp -s .ci/install/flink.pom.xml "$tools/flink/pom.xml"; then
    rm -rf "$tools/flink"
    mvn --batch-mode --quiet --file .ci/install/flink.pom.xml dependency:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$tools/flink"
    cp .ci/install/flink.pom.xml "$tools/flink/pom.xml"
fi

if [ ! -x "$tools/tofu/bin/tofu" ]; then
    micromamba create --yes --quiet --prefix "$tools/tofu" --channel conda-forge \
        opentofu=1.11.5 terraform-provider-google=7.33.0
fi

# A Python with Coterie's required dependencies, but neither Coterie nor any extra, for the runners' workers.
checksum="$(cat .python-version pyproject.toml constraints.txt | cksum)"
if [ "$(cat "$tools/worker/installed" 2>/dev/null)" != "$checksum" ]; then
    rm -rf "$tools/worker"
    .uv/bin/uv venv --quiet --seed "$tools/worker"
    .uv/bin/uv pip install --quiet --python "$tools/worker" --compile-bytecode \
        --constraint constraints.txt --requirement pyproject.toml setuptools
    echo "$checksum" >"$tools/worker/installed"
fi

if ! command -v ip >/dev/null || ! command -v systemd-analyze >/dev/null; then
    apt-get update --quiet
    apt-get install --yes --quiet --no-install-recommends iproute2 systemd
fi
