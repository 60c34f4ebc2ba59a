"""The Lambda functions, each with its log group and a role that allows just what it does."""

from dataclasses import dataclass, field

from retail_etl.aws import layout
from retail_etl.aws.template.parts import (
    Design,
    Json,
    allow,
    arn,
    local_arn,
    ref,
    resource,
    role,
    sub,
)
from retail_etl.model.tables import FACTS

LOG_DAYS = 30

_LARGE = {"MemorySize": 3008, "Timeout": 900}  # the most that a new account may ask for
_LOADING = _LARGE | {"EphemeralStorage": {"Size": 10240}}
# Left alone, Polars spills to /var/tmp, which Lambda keeps read-only.
_WRITABLE = {"POLARS_TEMP_DIR": "/tmp/polars", "POLARS_OOC_SPILL_DIR": "/tmp/polars/spill"}
_TABLES = ("_commits/", "curated/", "internal/")


@dataclass(frozen=True)
class Function:
    name: str
    package: str
    handler: str
    size: Json
    rights: list[Json]
    environment: Json = field(default_factory=dict)


def _objects(actions: str, *prefixes: str) -> Json:
    return allow(actions, *(sub(f"${{Bucket.Arn}}/{prefix}*") for prefix in prefixes))


def _declared(design: Design) -> dict[str, Function]:
    # By name: the machine needs the function.
    pipeline = local_arn("states", f"stateMachine:{design.names.pipeline}")
    versions = allow("s3:ListBucketVersions", arn("Bucket"))
    read_outcomes = _objects("s3:GetObject", layout.OUTCOMES, "quarantine/*/report.json")
    read_uploads = _objects("s3:GetObject s3:GetObjectVersion", *layout.INBOXES)
    read_tables = _objects("s3:GetObject", *_TABLES)
    judge = [read_uploads, read_tables, _objects("s3:GetObject", layout.SETTINGS)]
    written = [folder for folder in layout.WRITTEN if folder != "dashboard/"]
    functions = {
        "Track": Function(
            "track-retail-uploads",
            "light",
            "track.handler",
            {"MemorySize": 512, "Timeout": 60},
            [
                versions,
                read_outcomes,
                _objects("s3:PutObject", layout.OUTCOMES, layout.BY_HAND),
                _objects("s3:DeleteObject s3:DeleteObjectVersion", *layout.INBOXES),
                allow("states:StartExecution", pipeline),
            ],
            {"PIPELINE": pipeline},
        ),
        "Validate": Function(
            "validate-retail-orders", "polars", "orders.validate", _LOADING, [*judge, versions]
        ),
        "Transform": Function(
            "transform-retail-orders",
            "polars",
            "orders.transform",
            _LOADING,
            [
                *judge,
                versions,
                _objects("s3:PutObject", "_commits/"),
                _objects(
                    "s3:GetObject s3:PutObject s3:DeleteObject s3:AbortMultipartUpload", *written
                ),
                _objects("s3:DeleteObjectVersion", layout.INVALID_DATA),
            ],
        ),
        "StoreTables": Function(
            "store-retail-tables",
            "delta",
            "tables.store_tables",
            {"MemorySize": 1024, "Timeout": 300},
            [
                _objects("s3:GetObject", "_commits/"),
                _objects("s3:PutObject", "_commits/levelled"),
                _objects("s3:GetObject s3:PutObject s3:DeleteObject", "curated/*/_delta_log/"),
            ],
        ),
        "Dashboard": Function(
            "generate-retail-dashboard",
            "polars",
            "orders.dashboard",
            _LOADING,
            [read_tables, _objects("s3:PutObject", "dashboard/")],
        ),
        "Serve": Function(
            "serve-retail-uploads",
            "light",
            "http.serve",
            {"MemorySize": 512, "Timeout": 28},
            [versions, read_outcomes, _objects("s3:PutObject", layout.INCOMING)],
        ),
    }
    if design.dynamodb:
        rights = [
            _objects("s3:GetObject", "_commits/", f"{FACTS.folder}/"),
            _objects("s3:GetObject s3:PutObject", layout.DYNAMODB_PROGRESS),
            allow("dynamodb:DescribeTable dynamodb:BatchWriteItem dynamodb:Scan", arn("Table")),
        ]
        size = {"MemorySize": 1769, "Timeout": 900}
        functions["Copy"] = Function(
            "copy-retail-orders", "polars", "dynamodb.copy", size, rights, {"TABLE": ref("Table")}
        )
    return functions


def functions(design: Design) -> Json:
    resources = {}
    for key, function in _declared(design).items():
        name, package = design.names.own(function.name), design.packages[function.package]
        logs = resource(
            "Logs::LogGroup", LogGroupName=f"/aws/lambda/{name}", RetentionInDays=LOG_DAYS
        )
        resources[f"{key}Logs"] = logs | {
            "DeletionPolicy": "Delete",
            "UpdateReplacePolicy": "Delete",
        }
        resources[f"{key}Role"] = role(
            "lambda",
            allow("logs:CreateLogStream logs:PutLogEvents", arn(f"{key}Logs")),
            # Without it, a missing key answers 403 rather than 404.
            allow("s3:ListBucket", arn("Bucket")),
            *function.rights,
        )
        resources[key] = resource(
            "Lambda::Function",
            FunctionName=name,
            Runtime=f"python{package.runtime.python}",
            Architectures=[package.runtime.architecture],
            Code={"S3Bucket": ref("Bucket"), "S3Key": package.key},
            Handler=f"retail_etl.aws.functions.{function.handler}",
            Role=arn(f"{key}Role"),
            Environment={
                "Variables": {
                    "BUCKET": ref("Bucket"),
                    "STACK": design.names.stack,
                    **_WRITABLE,
                    **function.environment,
                }
            },
            LoggingConfig={"LogFormat": "JSON", "LogGroup": ref(f"{key}Logs")},
            **function.size,
        )
    return resources
