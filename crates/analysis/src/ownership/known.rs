//! Packages whose owner is known by name.

/// The JDK and GraalVM.
pub const JDK: &str = "java javax jdk sun com.sun com.oracle.svm com.oracle.truffle org.graalvm org.w3c org.xml \
    org.ietf org.jcp";

/// Widely used frameworks, libraries, language runtimes and agents.
pub const LIBRARIES: &str = "akka brave cats ch.qos clojure co.elastic com.alibaba.druid com.alibaba.fastjson \
    com.alibaba.fastjson2 com.amazonaws com.arjuna com.azure com.codahale com.ctc.wstx com.datadoghq com.datastax \
    com.esotericsoftware com.fasterxml com.github.benmanes com.github.luben com.google.api com.google.cloud \
    com.google.common com.google.gson com.google.inject com.google.protobuf com.hazelcast com.ibm.icu com.ibm.ws \
    com.linecorp.armeria com.lmax com.mchange com.microsoft.sqlserver com.mongodb com.mysql com.netflix.hystrix \
    com.newrelic com.rabbitmq com.squareup com.thoughtworks.xstream com.twitter.finagle com.twitter.util \
    com.typesafe com.zaxxer dagger datadog feign freemarker fs2 graphql groovy io.agroal io.dropwizard io.grpc \
    io.github.resilience4j io.helidon io.javalin io.jooby io.ktor io.lettuce io.micrometer io.micronaut io.netty \
    io.opentelemetry io.prometheus io.pyroscope io.quarkus io.r2dbc io.reactivex io.smallrye io.undertow io.vavr \
    io.vertx it.unimi.dsi jakarta javassist junit kotlin kotlinx liquibase net.bytebuddy net.jpountz net.sf \
    okhttp3 okio one.profiler oracle org.agrona org.antlr org.apache org.aspectj org.bouncycastle org.bson \
    org.codehaus org.eclipse org.ehcache org.flywaydb org.glassfish org.gradle org.h2 org.hibernate org.hsqldb \
    org.infinispan org.jboss org.jctools org.jetbrains org.joda org.jooq org.jruby org.json org.junit org.mariadb \
    org.mockito org.mybatis org.objectweb org.openjdk org.postgresql org.quartz org.reactivestreams org.redisson \
    org.rocksdb org.slf4j org.springframework org.sqlite org.testng org.thymeleaf org.wildfly org.xerial org.xnio \
    org.yaml picocli play.api play.core reactor redis.clients retrofit2 rx scala software.amazon spark \
    tools.jackson weblogic zio";

/// Sample applications that live inside a library's package.
pub const SAMPLES: &str = "org.springframework.samples io.quarkus.sample io.helidon.examples io.vertx.example";

/// Classes that frameworks generate inside the application's packages.
pub const GENERATED: [&str; 9] = [
    "$$Lambda",
    "CGLIB$",
    "$HibernateProxy",
    "$ByteBuddy",
    "$$EnhancerByGuice",
    "_ClientProxy.",
    "_Subclass.",
    "$quarkusrestinvoker$",
    "$Definition$",
];

/// First segments of the packages that are published under a domain name.
pub const DOMAINS: [&str; 14] =
    ["com", "org", "net", "io", "dev", "de", "ch", "fr", "it", "nl", "uk", "cn", "edu", "info"];
