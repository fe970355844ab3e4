import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.util.Random;

/** Inserts into, joins and prunes an in-memory H2 database. Usage: Database SECONDS */
public final class Database {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        Random random = new Random(1);
        try (Connection db = DriverManager.getConnection("jdbc:h2:mem:shop")) {
            db.createStatement().execute("create table customer(id int primary key, name varchar, region int);"
                    + "insert into customer select x, 'customer ' || x, mod(x, 17) from system_range(0, 999);"
                    + "create table purchase(id bigint primary key, customer int, price decimal(9, 2), note varchar);"
                    + "create index by_customer on purchase(customer)");
            PreparedStatement insert = db.prepareStatement("insert into purchase values(?, ?, ?, ?)");
            PreparedStatement prune = db.prepareStatement("delete from purchase where id < ?");
            for (long id = 0; System.nanoTime() < end; id++) {
                insert.setLong(1, id);
                insert.setInt(2, random.nextInt(1000));
                insert.setDouble(3, random.nextInt(10_000) / 100.0);
                insert.setString(4, Long.toHexString(random.nextLong()));
                insert.executeUpdate();
                if (id % 100 != 0) continue;
                prune.setLong(1, id - 10_000);
                prune.executeUpdate();
                String query = "select name, sum(price) from purchase join customer c on c.id = customer where region = "
                        + random.nextInt(17) + " and note like '%" + random.nextInt(10) + "%' group by name order by 2 desc";
                try (java.sql.Statement statement = db.createStatement(); ResultSet rows = statement.executeQuery(query)) {
                    while (rows.next()) rows.getBigDecimal(2);
                }
            }
        }
    }
}
