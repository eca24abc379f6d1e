#!/usr/bin/env bash
# Fetch what the live streaming tests need. Requires Java 25, Maven 3.10 and the Flink runner of deploy.sh.
set -euo pipefail
cd "$(dirname "$0")"
tools="${COTERIE_TOOLS:-$HOME/.cache/coterie-tools}"

for name in kafka-broker kafka-connector; do
    if ! cmp -s "$name.pom.xml" "$tools/$name/pom.xml"; then
        rm -rf "${tools:?}/$name"
        mvn --batch-mode --quiet --file "$name.pom.xml" dependency:copy-dependencies \
            -DincludeScope=runtime -DoutputDirectory="$tools/$name"
        cp "$name.pom.xml" "$tools/$name/pom.xml"
    fi
done

# The Pub/Sub emulator comes only with Google's command line tools.
emulator="$(dirname "$(realpath "$(command -v gcloud || echo .)")")/../platform/pubsub-emulator"
if [ ! -d "$emulator" ]; then
    echo "Install Google's Pub/Sub emulator: gcloud components install pubsub-emulator" >&2
    exit 1
fi
ln -sfn "$emulator" "$tools/pubsub-emulator"
