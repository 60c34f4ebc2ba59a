"""Where the data lies: the bucket, its tables in Glue, and DynamoDB."""

from retail_etl.aws.layout import (
    CODE,
    DYNAMODB_PROGRESS,
    OUTCOMES,
    PARTITION_KEY,
    SORT_KEY,
    WRITTEN,
    Names,
)
from retail_etl.aws.template.parts import Design, Json, arn, policy, ref, resource, sub
from retail_etl.model.tables import (
    PRECISION,
    PUBLIC_TABLES,
    RATE_PRECISION,
    RATE_SCALE,
    SCALE,
    Kind,
    Table,
)

_OLD_VERSION_DAYS, _OUTCOME_DAYS = 7, 90
_GLUE_TYPES: dict[Kind, str] = {
    "text": "string",
    "integer": "bigint",
    "decimal": f"decimal({PRECISION},{SCALE})",
    "rate": f"decimal({RATE_PRECISION},{RATE_SCALE})",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
}
_KEPT = {"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"}


def bucket(name: str | Json) -> Json:
    """Versions keep an upload that is overwritten before it is loaded. Those in the inbox never expire."""
    expiring = {
        "Status": "Enabled",
        "NoncurrentVersionExpiration": {"NoncurrentDays": _OLD_VERSION_DAYS},
    }
    rules = [
        {
            "Status": "Enabled",
            "Prefix": "",
            "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1},
        },
        expiring | {"Prefix": OUTCOMES, "ExpirationInDays": _OUTCOME_DAYS},
        *(
            expiring | {"Prefix": prefix, "ExpiredObjectDeleteMarker": True}
            for prefix in (*WRITTEN, "_commits/", CODE, DYNAMODB_PROGRESS)
        ),
    ]
    blocks = ("BlockPublicAcls", "BlockPublicPolicy", "IgnorePublicAcls", "RestrictPublicBuckets")
    encryption = {"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}
    return _KEPT | resource(
        "S3::Bucket",
        BucketName=name,
        BucketEncryption={"ServerSideEncryptionConfiguration": [encryption]},
        LifecycleConfiguration={"Rules": rules},
        NotificationConfiguration={"EventBridgeConfiguration": {"EventBridgeEnabled": True}},
        OwnershipControls={"Rules": [{"ObjectOwnership": "BucketOwnerEnforced"}]},
        PublicAccessBlockConfiguration=dict.fromkeys(blocks, True),
        VersioningConfiguration={"Status": "Enabled"},
    )


def tls_only(design: Design) -> Json:
    """It outlives the stack along with the bucket. An emulator without TLS would lock out its own functions."""
    but_loopback = {"NotIpAddress": {"aws:SourceIp": "127.0.0.1/32"}} if design.emulated else {}
    denial = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": [arn("Bucket"), sub("${Bucket.Arn}/*")],
        "Condition": {"Bool": {"aws:SecureTransport": "false"}, **but_loopback},
    }
    return _KEPT | resource("S3::BucketPolicy", Bucket=ref("Bucket"), PolicyDocument=policy(denial))


def catalog(design: Design) -> Json:
    account = ref("AWS::AccountId")
    tables = {
        f"Glue{table.name.title().replace('_', '')}": resource(
            "Glue::Table",
            CatalogId=account,
            DatabaseName=ref("Database"),
            TableInput=_delta_table(table.with_extras(design.extras)),
        )
        for table in PUBLIC_TABLES
    }
    database = resource(
        "Glue::Database", CatalogId=account, DatabaseInput={"Name": design.names.database}
    )
    return {"Database": database, **tables}


def _delta_table(table: Table) -> Json:
    """Declared as plain Parquet, a table would count its superseded files too."""
    location = sub(f"s3://${{Bucket}}/{table.folder}")
    columns = [
        {"Name": one.name, "Type": _GLUE_TYPES[one.kind], "Comment": one.meaning}
        for one in table.columns
    ]
    return {
        "Name": table.name,
        "Description": f"Each row is {table.grain}",
        "TableType": "EXTERNAL_TABLE",
        "Parameters": {
            "EXTERNAL": "TRUE",
            "spark.sql.sources.provider": "delta",
            "table_type": "DELTA",
        },
        "StorageDescriptor": {
            "Location": location,
            "Columns": columns,
            "SerdeInfo": {"Parameters": {"path": location}},
        },
    }


def dynamodb_table(names: Names) -> Json:
    """A copy, which goes with the stack and is filled again from the bucket."""
    keys = {PARTITION_KEY: "HASH", SORT_KEY: "RANGE"}
    return {"DeletionPolicy": "Delete", "UpdateReplacePolicy": "Delete"} | resource(
        "DynamoDB::Table",
        TableName=names.table,
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
        KeySchema=[{"AttributeName": name, "KeyType": kind} for name, kind in keys.items()],
    )
