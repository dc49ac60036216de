import os
import time

import pytest
import servers
import spark_sessions
import warehouses


@pytest.fixture(scope="session")
def connect_port():
    return servers.free_port()


@pytest.fixture(scope="session")
def spark(tmp_path_factory, connect_port):
    """In its strictest ANSI mode, and in a JVM that is not on UTC. It serves Spark Connect too."""
    settings = {
        "spark.driver.extraJavaOptions": f"-Duser.timezone=America/St_Johns {spark_sessions.JVM_OPTIONS}",
        "spark.driver.memory": "3g",
        # Random rules would fill the heap with the parser's cache.
        "spark.sql.parser.manageParserCaches": "true",
        "spark.sql.parser.parserDfaCacheFlushRatio": "40",
        "spark.sql.ansi.enforceReservedKeywords": "true",
        "spark.sql.ansi.doubleQuotedIdentifiers": "true",
        "spark.sql.timeType.enabled": "true",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": connect_port,
    }
    session = spark_sessions.start("local[2]", tmp_path_factory.mktemp("spark"), **settings)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def contrary(spark):
    session = spark.newSession()
    for name, value in spark_sessions.CONTRARY.items():
        session.conf.set(name, value)
    return session


@pytest.fixture(scope="session")
def remote(spark, connect_port):
    connect = pytest.importorskip("pyspark.sql.connect.session", exc_type=ImportError)
    session = connect.SparkSession.builder.remote(f"sc://127.0.0.1:{connect_port}").create()
    yield session
    session.client.close()


@pytest.fixture(params=["spark", "contrary"])
def any_settings(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["spark", "remote"])
def any_client(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def load(spark, tmp_path):
    """Makes a Polars frame a Spark one."""
    return lambda frame, session=spark: warehouses.Spark(session, tmp_path).load(frame)


@pytest.fixture(autouse=True)
def _python_is_not_on_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()
