"""The CloudFormation template."""

from retail_etl.aws.inbox import digest
from retail_etl.aws.template import machines, storage
from retail_etl.aws.template.functions import functions
from retail_etl.aws.template.parts import Design, Json, local_arn, may_invoke, ref, resource, sub

DESCRIPTION = "retail-etl: order exports in, a reconciled star schema and a dashboard out"
STAGE = "v1"


def bucket_only(bucket: str) -> Json:
    """A new stack starts as this, since the functions' code must be in the bucket before they are created."""
    return {"Description": DESCRIPTION, "Resources": {"Bucket": storage.bucket(bucket)}}


def whole(design: Design, bucket: str | Json) -> Json:
    resources = {
        "Bucket": storage.bucket(bucket),
        "TlsOnly": storage.tls_only(design),
        **storage.catalog(design),
        **functions(design),
        **machines.pipeline(design),
        **_api(design),
        **_alarms(design),
    }
    outputs = {
        "Api": sub(f"https://${{Api}}.execute-api.${{AWS::Region}}.${{AWS::URLSuffix}}/{STAGE}"),
        "Pipeline": ref("Pipeline"),
    }
    if design.dynamodb:
        resources |= {"Table": storage.dynamodb_table(design.names), **machines.copier(design)}
        outputs |= {"Table": ref("Table"), "Copier": ref("Copier")}
    listed = {name: {"Value": value} for name, value in outputs.items()}
    return {"Description": DESCRIPTION, "Resources": resources, "Outputs": listed}


def _api(design: Design) -> Json:
    api = {"RestApiId": ref("Api")}
    invoke = "arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${Serve.Arn}/invocations"
    methods = {
        f"Api{verb.title()}": resource(
            "ApiGateway::Method",
            **api,
            ResourceId=ref("ApiFile"),
            HttpMethod=verb,
            AuthorizationType="AWS_IAM",
            Integration={"Type": "AWS_PROXY", "IntegrationHttpMethod": "POST", "Uri": sub(invoke)},
        )
        for verb in ("PUT", "POST", "GET")
    }
    root = {"Fn::GetAtt": ["Api", "RootResourceId"]}
    routes = {
        "Api": resource(
            "ApiGateway::RestApi",
            Name=design.names.stack,
            BinaryMediaTypes=["*/*"],  # any type that is not listed is mangled as text
            EndpointConfiguration={"Types": ["REGIONAL"]},
        ),
        "ApiFiles": resource("ApiGateway::Resource", **api, ParentId=root, PathPart="files"),
        "ApiFile": resource(
            "ApiGateway::Resource", **api, ParentId=ref("ApiFiles"), PathPart="{name+}"
        ),
        **methods,
    }
    # A deployment is a snapshot, so new routes need a new one.
    deployment = f"ApiDeployment{digest(repr(routes))}"
    return routes | {
        deployment: resource("ApiGateway::Deployment", **api) | {"DependsOn": list(methods)},
        "ApiStage": resource(
            "ApiGateway::Stage", **api, StageName=STAGE, DeploymentId=ref(deployment)
        ),
        "ApiMayServe": may_invoke(
            "Serve", "apigateway", local_arn("execute-api", f"${{Api}}/{STAGE}/*")
        ),
    }


def _alarms(design: Design) -> Json:
    def alarm(meaning: str, namespace: str, metric: str, dimension: str, of: str) -> Json:
        return resource(
            "CloudWatch::Alarm",
            AlarmDescription=f"{meaning} Run: retail-etl aws status --name {design.names.stack}",
            Namespace=f"AWS/{namespace}",
            MetricName=metric,
            Dimensions=[{"Name": dimension, "Value": ref(of)}],
            Statistic="Sum",
            Period=60,
            EvaluationPeriods=1,
            ComparisonOperator="GreaterThanThreshold",
            Threshold=0,
            TreatMissingData="notBreaching",
            AlarmActions=[ref("Alerts")],
        )

    failed = ("States", "ExecutionsFailed", "StateMachineArn")
    unseen = "An upload may be waiting in incoming/."
    resources = {
        "Alerts": resource("SNS::Topic"),
        "RunFailed": alarm("A file was refused, or its run failed.", *failed, "Pipeline"),
        "StartFailed": alarm(unseen, "Lambda", "AsyncEventsDropped", "FunctionName", "Track"),
        "EventLost": alarm(unseen, "Events", "FailedInvocations", "RuleName", "UploadRule"),
    }
    if design.dynamodb:
        resources["CopyFailed"] = alarm("DynamoDB is behind the warehouse.", *failed, "Copier")
    if design.email:
        resources["Email"] = resource(
            "SNS::Subscription", TopicArn=ref("Alerts"), Protocol="email", Endpoint=design.email
        )
    return resources
