<!-- Beam's Kafka connector. It joins the class path of flink.pom.xml, whose Beam version it must have. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>coterie</groupId>
  <artifactId>kafka-connector</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-sdks-java-io-kafka</artifactId>
      <version>2.77.0</version>
      <exclusions>
        <!-- Flink's class path has the rest of Beam, and JSON messages need no schema registry. -->
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-sdks-java-extensions-avro</artifactId>
      <version>2.77.0</version>
    </dependency>
    <dependency>
      <!-- Beam's reader calls Consumer.poll(long), which version 4 removed: with that, no record arrives. -->
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-clients</artifactId>
      <version>3.9.2</version>
    </dependency>
    <dependency>
      <!-- Needed to run Java transforms inside Flink. -->
      <groupId>com.github.jbellis</groupId>
      <artifactId>jamm</artifactId>
      <version>0.4.0</version>
    </dependency>
  </dependencies>
</project>
