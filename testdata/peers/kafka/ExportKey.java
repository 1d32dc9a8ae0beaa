import java.io.File;
import java.security.KeyStore;
import java.util.Base64;
import javax.crypto.Cipher;
import javax.crypto.EncryptedPrivateKeyInfo;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;

/**
 * Prints a store's private key as PEM, which keytool cannot do, encrypted as by
 * "openssl pkcs8 -v1 PBE-SHA1-3DES". Arguments: store, its password, alias, the new password.
 */
public class ExportKey {
    public static void main(String[] args) throws Exception {
        char[] password = args[1].toCharArray();
        byte[] key = KeyStore.getInstance(new File(args[0]), password).getKey(args[2], password).getEncoded();

        String scheme = "PBEWithSHA1AndDESede";
        Cipher cipher = Cipher.getInstance(scheme);
        cipher.init(Cipher.ENCRYPT_MODE, SecretKeyFactory.getInstance(scheme).generateSecret(new PBEKeySpec(args[3].toCharArray())));
        byte[] encrypted = cipher.doFinal(key);
        byte[] der = new EncryptedPrivateKeyInfo(cipher.getParameters(), encrypted).getEncoded();

        System.out.println("-----BEGIN ENCRYPTED PRIVATE KEY-----");
        System.out.println(Base64.getMimeEncoder().encodeToString(der));
        System.out.println("-----END ENCRYPTED PRIVATE KEY-----");
    }
}
