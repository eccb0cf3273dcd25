import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.EqualityDeleteWriter;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.*;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.util.DateTimeUtil;

/** Reads and changes tables with Iceberg's Java library. It answers each line of JSON with another; engine.go has the form. */
public class Engine {
  public record Request(String action, Map<String, String> catalog, String namespace, String table, String column, String value) {}

  static final Map<Map<String, String>, Catalog> catalogs = new HashMap<>();

  public static void main(String[] args) throws Exception {
    ObjectMapper json = new ObjectMapper();
    PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      Map<String, ?> answer;
      try {
        answer = answer(json.readValue(line, Request.class));
      } catch (Exception failure) {
        answer = Map.of("error", failure + " at " + Arrays.toString(failure.getStackTrace()));
      }
      out.println(json.writeValueAsString(answer));
    }
    System.exit(0);
  }

  static Catalog open(Map<String, String> given) {
    Map<String, String> properties = new HashMap<>(given);
    if (given.get("uri").startsWith("sqlite:///")) {
      properties.putAll(Map.of("type", "jdbc", "uri", given.get("uri").replace("sqlite:///", "jdbc:sqlite:"), "warehouse", "unused"));
    } else {
      properties.putAll(Map.of("type", "rest", "io-impl", "org.apache.iceberg.aws.s3.S3FileIO"));
    }
    return CatalogUtil.buildIcebergCatalog("driftgate", properties, new Configuration());
  }

  static Map<String, ?> answer(Request request) throws Exception {
    Catalog catalog = catalogs.computeIfAbsent(request.catalog, Engine::open);
    TableIdentifier name = TableIdentifier.of(request.namespace, request.table);
    Table table = catalog.loadTable(name);
    switch (request.action) {
      case "read" -> {
        return read(table, request);
      }
      case "drop" -> catalog.dropTable(name);
      case "rewrite" -> rewrite(table);
      case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
      case "retry" -> table.updateProperties().set("commit.retry.num-retries", "10").commit();
      case "roll back" -> table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
      case "set current" -> table.manageSnapshots().setCurrentSnapshot(Long.parseLong(request.value)).commit();
      case "partition" -> table.updateSpec().addField(Expressions.bucket(request.column, 4)).commit();
      case "delete equal" -> deleteEqual(table, request.column, Integer.parseInt(request.value));
      default -> throw new IllegalArgumentException(request.action);
    }
    return Map.of();
  }

  static Map<String, ?> read(Table table, Request request) throws Exception {
    IcebergGenerics.ScanBuilder scan = IcebergGenerics.read(table);
    if (request.column != null) {
      scan = scan.where(Expressions.equal(request.column, request.value));
    }
    List<Types.NestedField> fields = table.schema().columns();
    List<List<String>> rows = new ArrayList<>();
    try (CloseableIterable<Record> records = scan.build()) {
      for (Record record : records) {
        rows.add(fields.stream().map(f -> cell(record.getField(f.name()))).toList());
      }
    }
    return Map.of("names", fields.stream().map(f -> f.name()).toList(), "types", fields.stream().map(f -> f.type().toString()).toList(), "rows", rows);
  }

  static String cell(Object value) {
    if (value instanceof BigDecimal v) return v.toPlainString();
    if (value instanceof Float v) return Double.toString(v.doubleValue());
    if (value instanceof ByteBuffer v) return "\\x" + HexFormat.of().formatHex(ByteBuffers.toByteArray(v));
    if (value instanceof LocalDate v) return Long.toString(v.toEpochDay());
    if (value instanceof LocalTime v) return Long.toString(DateTimeUtil.microsFromTime(v));
    if (value instanceof LocalDateTime v) return Long.toString(DateTimeUtil.microsFromTimestamp(v));
    if (value instanceof OffsetDateTime v) return Long.toString(DateTimeUtil.microsFromTimestamptz(v));
    return value == null ? null : value.toString();
  }

  static OutputFile newFile(Table table) {
    return table.io().newOutputFile(table.location() + "/data/java-" + UUID.randomUUID() + ".parquet");
  }

  /** Compacts the table into one file, with its rows in the opposite order. */
  static void rewrite(Table table) throws Exception {
    RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(table.currentSnapshot().snapshotId());
    try (CloseableIterable<FileScanTask> tasks = table.newScan().planFiles()) {
      for (FileScanTask task : tasks) {
        rewrite.deleteFile(task.file());
        task.deletes().forEach(rewrite::deleteFile);
      }
    }
    LinkedList<Record> rows = new LinkedList<>();
    try (CloseableIterable<Record> records = IcebergGenerics.read(table).build()) {
      records.forEach(record -> rows.addFirst(record.copy()));
    }
    DataWriter<Record> writer = Parquet.writeData(newFile(table)).forTable(table).createWriterFunc(GenericParquetWriter::create).build();
    try (writer) {
      rows.forEach(writer::write);
    }
    rewrite.addFile(writer.toDataFile()).commit();
  }

  static void deleteEqual(Table table, String column, int value) throws Exception {
    Schema key = table.schema().select(column);
    EqualityDeleteWriter<Record> writer = Parquet.writeDeletes(newFile(table)).forTable(table).rowSchema(key)
        .equalityFieldIds(key.findField(column).fieldId()).createWriterFunc(GenericParquetWriter::create).buildEqualityWriter();
    try (writer) {
      writer.write(GenericRecord.create(key).copy(column, value));
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
  }
}
