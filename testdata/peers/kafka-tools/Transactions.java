/** Runs what kafka-transactions.sh runs, with the same arguments. */
public class Transactions {
    public static void main(String[] args) throws Exception {
        org.apache.kafka.tools.TransactionsCommand.main(args);
    }
}
