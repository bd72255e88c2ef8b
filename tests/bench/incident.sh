#!/bin/bash
# One incident by hand: a PostgreSQL URL and an AWS pair, narrowed, replaced, revoked and proven.
# It keeps no state and no trail, and takes the two services side by side.
set -euo pipefail

leaked() {
    sed -n "s/^$1=//p" leak.txt
}

sql() {
    "$PSQL" -XqAt -v ON_ERROR_STOP=1 "$@"
}

whose_key() {
    AWS_ACCESS_KEY_ID=$1 AWS_SECRET_ACCESS_KEY=$2 aws sts get-caller-identity --query Arn --output text
}

old_url=$(leaked DATABASE_URL)
old_id=$(leaked AWS_ACCESS_KEY_ID)
old_secret=$(leaked AWS_SECRET_ACCESS_KEY)

issue_postgres() {
    local role password=$SRANDOM$SRANDOM$SRANDOM$SRANDOM url
    role=$(sql -d "$old_url" -c 'SELECT current_user')
    sql -c "CREATE ROLE ${role}_group; GRANT USAGE ON SCHEMA $role TO ${role}_group;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA $role TO ${role}_group;
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA $role TO ${role}_group;
        CREATE ROLE ${role}_new LOGIN PASSWORD '$password' IN ROLE ${role}_group"
    url=postgresql://${role}_new:$password@${old_url#*@}
    sql -d "$url" -c 'SELECT 1' >/dev/null
    echo "$role $url"
}

issue_aws() {
    local arn id secret deny
    arn=$(whose_key "$old_id" "$old_secret")
    read -r id secret < <(aws iam create-access-key --user-name "${arn##*/}" \
        --query 'AccessKey.[AccessKeyId,SecretAccessKey]' --output text)
    deny='{"Effect":"Deny","Action":["iam:*","s3:DeleteBucket"],"Resource":"*"}'
    aws iam put-user-policy --user-name "${arn##*/}" --policy-name narrowed \
        --policy-document "{\"Version\":\"2012-10-17\",\"Statement\":[$deny]}"
    whose_key "$id" "$secret" >/dev/null
    echo "${arn##*/} $id $secret"
}

revoke_postgres() {
    sql -c "ALTER ROLE $role NOLOGIN PASSWORD NULL" \
        -c "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '$role'" \
        -c "ALTER ROLE $role PASSWORD NULL" >/dev/null
    [[ "$(sql -d "$old_url" -c '' 2>&1)" = *'authentication failed'* ]]
    sql -d "$url" -c 'SELECT 1' >/dev/null
}

revoke_aws() {
    local before deny
    aws iam update-access-key --user-name "$user" --access-key-id "$old_id" --status Inactive
    before="{\"DateLessThan\":{\"aws:TokenIssueTime\":\"$(date -u +%FT%TZ)\"}}"
    deny="{\"Effect\":\"Deny\",\"Action\":\"*\",\"Resource\":\"*\",\"Condition\":$before}"
    aws iam put-user-policy --user-name "$user" --policy-name sessions \
        --policy-document "{\"Version\":\"2012-10-17\",\"Statement\":[$deny]}"
    aws iam delete-access-key --user-name "$user" --access-key-id "$old_id"
    [[ "$(whose_key "$old_id" "$old_secret" 2>&1)" = *InvalidClientTokenId* ]]
    whose_key "$id" "$secret" >/dev/null
}

issue_postgres >postgres.new &
issuing=$!
issue_aws >aws.new
wait $issuing
read -r role url <postgres.new
read -r user id secret <aws.new

sed -e "s|$old_url|$url|; s|$old_id|$id|" \
    -e "s|^AWS_SECRET_ACCESS_KEY=.*|AWS_SECRET_ACCESS_KEY=$secret|" app.env >app.env.new
sync app.env.new
mv app.env.new app.env

revoke_postgres &
revoking=$!
revoke_aws
wait $revoking
