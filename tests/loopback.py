"""The environment that keeps every test and child process off the network."""

CLOSED_PORT = "http://127.0.0.1:9"

OFFLINE = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": CLOSED_PORT,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "KUBECONFIG": "/dev/null/none",
    "DOCKER_HOST": "tcp://127.0.0.1:9",
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES": f".*={CLOSED_PORT}",
    "CHECKPOINT_DISABLE": "true",
    # Catches the programs that ignore an endpoint setting.
    **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], CLOSED_PORT),
    **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost"),
}
UNWANTED = ("AWS_PROFILE", "AWS_SESSION_TOKEN", "PULUMI_ACCESS_TOKEN", "DOCKER_CONTEXT")


def go_offline(environment):
    environment.update(OFFLINE)
    for name in UNWANTED:
        environment.pop(name, None)
